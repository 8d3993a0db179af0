find_package(GTest CONFIG QUIET)
if(NOT TARGET GTest::gmock_main)
  # This build of GoogleTest needs no later libstdc++ than GCC 12's.
  string(REPLACE "x86_64" "64" platform "linux-${CMAKE_SYSTEM_PROCESSOR}")
  burnish_fetch(${platform} "GTEST=gtest 1.15.*")
  unset(GTest_DIR CACHE)
  find_package(GTest CONFIG REQUIRED PATHS "${BURNISH_HEADERS}/GTEST" NO_DEFAULT_PATH)
endif()
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(burnish_tests ${test_sources} ../fuzz/targets.cpp)
burnish_group_by_folder(burnish_tests)
# The tests' own code is not worth the optimizer's time.
burnish_optimize(burnish_tests 0)
# The stand-ins for wide vectors pass them between functions of one file.
target_compile_options(burnish_tests PRIVATE -ffp-contract=off -Wno-psabi)
target_compile_definitions(burnish_tests PRIVATE BURNISH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(burnish_tests PRIVATE burnish_cli GTest::gmock_main)
add_dependencies(burnish_tests burnish_worker burnish_engine)
gtest_discover_tests(burnish_tests DISCOVERY_MODE PRE_TEST)
