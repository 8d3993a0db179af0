# Finds the headers that Burnish builds against, and gathers them in burnish_dependencies.
# Those that the system lacks are installed from conda-forge into BURNISH_HEADERS.

set(BURNISH_HEADERS "${CMAKE_BINARY_DIR}/headers" CACHE PATH "Where missing headers are installed")

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
add_library(burnish_dependencies INTERFACE)
target_link_libraries(burnish_dependencies INTERFACE Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})

function(burnish_fetch name platform spec)
  set(prefix "${BURNISH_HEADERS}/${name}")
  if(EXISTS "${prefix}/complete")
    return()
  endif()
  message(STATUS "Installing ${spec} from conda-forge")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fetch_headers.py"
            "${prefix}" ${platform} "${spec}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "'${spec}' is not on this system, and could not be fetched. "
                        "Install it, or run: ${Python_EXECUTABLE} -m pip install py-rattler")
  endif()
  file(TOUCH "${prefix}/complete")
endfunction()

# The header is for all targets, or for the interface library that a fourth argument names.
function(burnish_header name header spec)
  set(targets ${ARGN} burnish_dependencies)
  list(GET targets 0 target)
  if(NOT EXISTS "${${name}_INCLUDE}")
    unset(${name}_INCLUDE CACHE)
  endif()
  set(search ${name}_INCLUDE ${header} HINTS "${BURNISH_HEADERS}/include"
             PATH_SUFFIXES eigen3 onnxruntime onnxruntime/core/session NO_CMAKE_FIND_ROOT_PATH)
  find_path(${search})
  if(NOT ${name}_INCLUDE)
    # Only headers are used, so the linux-64 packages serve every processor.
    burnish_fetch(${name} linux-64 "${spec}")
    find_path(${search} PATHS "${BURNISH_HEADERS}/${name}/include" REQUIRED)
  endif()
  target_include_directories(${target} SYSTEM INTERFACE "${${name}_INCLUDE}")
endfunction()

burnish_header(CLI11 CLI/CLI.hpp "cli11 2.*")
burnish_header(EIGEN Eigen/Dense "eigen 3.4.*")
burnish_header(FMT fmt/base.h "fmt 12.*")
burnish_header(INDICATORS indicators/progress_bar.hpp "indicators 2.3.*")
burnish_header(INJA inja/inja.hpp "inja 3.5.*")
burnish_header(JSON nlohmann/json.hpp "nlohmann_json 3.12.*")
burnish_header(ONNXRUNTIME onnxruntime_c_api.h "onnxruntime-cpp 1.24.* *cpu*")
burnish_header(XXHASH xxhash.h "xxhash 0.8.*")
add_library(burnish_toml INTERFACE)
burnish_header(TOML toml++/toml.h "tomlplusplus 3.*" burnish_toml)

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
