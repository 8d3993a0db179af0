find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
burnish_group_by_folder(_core)
burnish_optimize(_core 1)
burnish_optimize(nanobind-static 1)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_core PRIVATE burnish_cli)
add_dependencies(_core burnish_worker)

# In the wheel, the prefix of the installation is the folder of the Python package.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _core LIBRARY DESTINATION .)
