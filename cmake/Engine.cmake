# The engine, and its kernels for each instruction set of this architecture.

set(engine "${PROJECT_SOURCE_DIR}/burnish/engine")
file(GLOB engine_sources CONFIGURE_DEPENDS ${engine}/*.cpp ${engine}/maps/*.cpp ${engine}/ops/*.cpp)
add_library(burnish_engine_objects OBJECT ${engine_sources} ${engine}/kernels/table.cpp)
burnish_group_by_folder(burnish_engine_objects)
target_link_libraries(burnish_engine_objects PRIVATE burnish_dependencies)
# At -O2, GCC vectorizes only the cheapest loops, unless it is asked by name.
target_compile_options(burnish_engine_objects PRIVATE -ftree-vectorize)

add_library(burnish_kernels OBJECT)
set_target_properties(burnish_kernels PROPERTIES UNITY_BUILD OFF)
function(burnish_kernel_set name)
  target_sources(burnish_kernels PRIVATE ${engine}/kernels/sets/${name}.cpp)
  set_source_files_properties(${engine}/kernels/sets/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()
burnish_kernel_set(plain)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  burnish_kernel_set(avx2 -mavx2 -mfma)
  burnish_kernel_set(avx_vnni -mavx2 -mfma)
  burnish_kernel_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  burnish_kernel_set(neon -march=armv8.2-a+dotprod)
endif()

# Only where the source says so may a product and a sum be rounded as one.
foreach(target burnish_engine_objects burnish_kernels)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno)
endforeach()
