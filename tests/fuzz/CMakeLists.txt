# Only the parsers, and what they need.
set(root "${PROJECT_SOURCE_DIR}/burnish")
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${root}/base/*.cpp ${root}/ir/*.cpp ${root}/formats/*.cpp)
add_executable(burnish-fuzz main.cpp targets.cpp ${parsers} ${root}/package/manifest.cpp
               ${root}/report/json_text.cpp ${root}/report/printable.cpp ${root}/runtime/json.cpp)
target_include_directories(burnish-fuzz PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_options(burnish-fuzz PRIVATE -O1 -fsanitize=fuzzer)
target_link_options(burnish-fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(burnish-fuzz PRIVATE burnish_dependencies)
