# Finds the headers that Burnish builds against, and gathers them in burnish_dependencies.
# Those that the system lacks are installed from conda-forge into BURNISH_HEADERS.

set(BURNISH_HEADERS "${CMAKE_BINARY_DIR}/headers" CACHE PATH "Where missing headers are installed")

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
add_library(burnish_dependencies INTERFACE)
target_link_libraries(burnish_dependencies INTERFACE Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})

# Each further argument is NAME=SPEC, and goes into the folder NAME.
function(burnish_fetch platform)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fetch_headers.py"
            "${BURNISH_HEADERS}" ${platform} ${ARGN}
    RESULT_VARIABLE failed)
  if(failed)
    list(TRANSFORM ARGN REPLACE "^[^=]*=" "")
    list(JOIN ARGN "', '" specs)
    message(FATAL_ERROR "This system lacks '${specs}', and fetching from conda-forge failed. "
                        "Install them, or run: ${Python_EXECUTABLE} -m pip install py-rattler")
  endif()
endfunction()

# The arguments come in fours: a name, its header, its package, and the target that includes it.
function(burnish_headers)
  set(places HINTS "${BURNISH_HEADERS}/include"
             PATH_SUFFIXES eigen3 onnxruntime onnxruntime/core/session NO_CMAKE_FIND_ROOT_PATH)
  set(rows ${ARGN})
  while(rows)
    list(POP_FRONT rows name header spec target)
    if(NOT EXISTS "${${name}_INCLUDE}")
      unset(${name}_INCLUDE CACHE)
    endif()
    find_path(${name}_INCLUDE ${header} ${places})
    if(NOT ${name}_INCLUDE)
      list(APPEND missing "${name}=${spec}")
    endif()
  endwhile()
  # Only headers are used, so the linux-64 packages serve every processor.
  if(missing)
    burnish_fetch(linux-64 ${missing})
  endif()
  while(ARGN)
    list(POP_FRONT ARGN name header spec target)
    find_path(${name}_INCLUDE ${header} ${places} PATHS "${BURNISH_HEADERS}/${name}/include" REQUIRED)
    target_include_directories(${target} SYSTEM INTERFACE "${${name}_INCLUDE}")
  endwhile()
endfunction()

add_library(burnish_toml INTERFACE)
burnish_headers(
  CLI11 CLI/CLI.hpp "cli11 2.*" burnish_dependencies
  EIGEN Eigen/Dense "eigen 3.4.*" burnish_dependencies
  FMT fmt/base.h "fmt 12.*" burnish_dependencies
  INDICATORS indicators/progress_bar.hpp "indicators 2.3.*" burnish_dependencies
  INJA inja/inja.hpp "inja 3.5.*" burnish_dependencies
  JSON nlohmann/json.hpp "nlohmann_json 3.12.*" burnish_dependencies
  ONNXRUNTIME onnxruntime_c_api.h "onnxruntime-cpp 1.24.* *cpu*" burnish_dependencies
  XXHASH xxhash.h "xxhash 0.8.*" burnish_dependencies
  TOML toml++/toml.h "tomlplusplus 3.*" burnish_toml)

# OpenVINO's headers are in its wheel. It is located, not imported: importing it sends telemetry.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('openvino').submodule_search_locations[0])"
  OUTPUT_VARIABLE openvino_wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(openvino_include openvino/c/openvino.h HINTS "${openvino_wheel}/include" NO_CACHE)
if(NOT openvino_include)
  message(FATAL_ERROR "OpenVINO's headers were not found. "
                      "Run: ${Python_EXECUTABLE} -m pip install openvino")
endif()
target_include_directories(burnish_dependencies SYSTEM INTERFACE "${openvino_include}")
