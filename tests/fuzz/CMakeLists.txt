# Only the parsers and the engine, and what they need.
set(root "${PROJECT_SOURCE_DIR}/burnish")
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${root}/base/*.cpp ${root}/ir/*.cpp ${root}/formats/*.cpp)
add_executable(burnish-fuzz main.cpp targets.cpp ${parsers} ${root}/package/manifest.cpp
               ${root}/package/call.cpp ${root}/report/fields.cpp ${root}/report/json.cpp
               ${root}/report/json_text.cpp ${root}/report/printable.cpp ${root}/runtime/json.cpp
               ${root}/runtime/generation_config.cpp ${root}/search/result.cpp
               ${root}/workloads/speech.cpp)
# Private names differ only within a folder, and base/format.cpp must be compiled alone.
set_target_properties(burnish-fuzz PROPERTIES UNITY_BUILD OFF)
target_include_directories(burnish-fuzz PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(burnish-fuzz PRIVATE -O1 -fsanitize=fuzzer)
target_link_options(burnish-fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(burnish-fuzz PRIVATE burnish_dependencies)
foreach(part burnish_engine_objects burnish_kernels)
  target_compile_options(${part} PRIVATE -O1 -fsanitize=fuzzer-no-link)
  target_link_libraries(burnish-fuzz PRIVATE ${part})
endforeach()
