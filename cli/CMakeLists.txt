file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(burnish_cli STATIC ${sources})
burnish_group_by_folder(burnish_cli)
target_link_libraries(burnish_cli PUBLIC burnish burnish_dependencies PRIVATE burnish_toml)
# Parsing a command line takes no time worth the optimizer's.
burnish_optimize(burnish_cli 0)

add_executable(burnish_command main.cpp)
set_target_properties(burnish_command PROPERTIES OUTPUT_NAME burnish)
target_link_libraries(burnish_command PRIVATE burnish_cli)
add_dependencies(burnish_command burnish_worker)
