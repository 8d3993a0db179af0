cmake_minimum_required(VERSION 3.24)

file(STRINGS burnish/base/version.h version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(burnish VERSION ${version} LANGUAGES CXX)

option(BURNISH_TESTS "Build the C++ tests" OFF)
option(BURNISH_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(BURNISH_FUZZ "Build only the fuzzer, with Clang" OFF)
option(BURNISH_PYTHON "Build the Python module" OFF)
option(CMAKE_UNITY_BUILD "Compile the files of each folder as one" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A program's unoptimized copy of an inline function must not replace the library's.
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the layout of an installation: the library finds its worker in ../bin.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(BURNISH_SANITIZE OR BURNISH_FUZZ)
  set(CMAKE_CXX_FLAGS_RELEASE "-g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
include(cmake/Dependencies.cmake)
include(cmake/CompileTime.cmake)
include(cmake/Engine.cmake)

if(BURNISH_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

# Only the folders that loop over weights or samples are worth the optimizer's full time, and those
# that only decide and describe are worth hardly any.
file(GLOB_RECURSE warm_sources CONFIGURE_DEPENDS burnish/*.cpp)
list(FILTER warm_sources EXCLUDE REGEX "/burnish/(engine|backends/engine/library)/")
set(hot "/burnish/(base|ir|generation|formats/arrays|measure|passes/(fit|prune|quantize))/[^/]+$")
set(cold "/burnish/(bench|package|report|search)/([^/]+/)?[^/]+$")
foreach(part hot cold)
  set(${part}_sources ${warm_sources})
  list(FILTER ${part}_sources INCLUDE REGEX "${${part}}")
  list(FILTER warm_sources EXCLUDE REGEX "${${part}}")
endforeach()
foreach(part hot warm cold)
  add_library(burnish_${part} OBJECT ${${part}_sources})
  burnish_group_by_folder(burnish_${part})
  target_include_directories(burnish_${part} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(burnish_${part} PRIVATE burnish_dependencies)
endforeach()
burnish_optimize(burnish_warm 1)
burnish_optimize(burnish_cold g)
target_compile_options(burnish_hot PRIVATE -ftree-vectorize)
include(cmake/PageTemplates.cmake)
# fmt's formatters must be declared before any is used.
set_source_files_properties(burnish/base/format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The engine's library needs these, and neither the rest of their folder nor zlib.
set_source_files_properties(burnish/formats/sniff.cpp burnish/formats/wire.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The linker keeps the first copy of a template's function, so the least optimized come last.
set(objects $<TARGET_OBJECTS:burnish_hot> $<TARGET_OBJECTS:burnish_warm>
            $<TARGET_OBJECTS:burnish_engine_objects> $<TARGET_OBJECTS:burnish_kernels>
            $<TARGET_OBJECTS:burnish_cold>)
add_library(burnish SHARED ${objects})
target_compile_features(burnish PUBLIC cxx_std_20)
target_include_directories(burnish PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                          $<INSTALL_INTERFACE:include>)
target_link_libraries(burnish PRIVATE $<BUILD_INTERFACE:burnish_dependencies>)

# The engine as an operator of stock ONNX Runtime. It takes only the folders that it uses, and
# compiles the operator again, whose own folder would bring every back end along.
add_library(burnish_archive STATIC ${objects})
add_library(burnish_engine MODULE burnish/backends/engine/library/register.cpp
                                  burnish/backends/engine/region_operator.cpp)
target_include_directories(burnish_engine PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(burnish_engine PRIVATE burnish_archive burnish_dependencies)
target_link_options(burnish_engine PRIVATE LINKER:--gc-sections LINKER:--as-needed
  LINKER:-z,defs LINKER:-z,nodelete $<$<NOT:$<BOOL:${BURNISH_SANITIZE}>>:LINKER:--strip-all>
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/burnish/backends/engine/library/exports.map")

add_executable(burnish_worker worker/main.cpp)
set_target_properties(burnish_worker PROPERTIES OUTPUT_NAME burnish-worker)
target_link_libraries(burnish_worker PRIVATE burnish burnish_dependencies)

add_subdirectory(cli)
include(cmake/Install.cmake)

if(BURNISH_PYTHON)
  add_subdirectory(python)
endif()

if(BURNISH_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/tools)
  add_executable(burnish_kernels_benchmark benchmarks/kernels.cpp)
  set_target_properties(burnish_kernels_benchmark PROPERTIES OUTPUT_NAME burnish-kernels)
  target_link_libraries(burnish_kernels_benchmark PRIVATE burnish burnish_dependencies)
endif()
