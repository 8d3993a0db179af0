# What keeps the build short: ccache, one compilation for each folder, and less optimization of
# code that no profile shows.

find_program(BURNISH_CCACHE ccache)
if(BURNISH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${BURNISH_CCACHE}")
endif()

# GCC then collects no garbage in its first gigabyte, which is enough for most folders.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(--param=ggc-min-heapsize=524288)
endif()

# Lowers a target's level of optimization, if the build has one.
function(burnish_optimize target level)
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O")
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${level}>)
  endif()
endfunction()

# With CMAKE_UNITY_BUILD, the files of each folder are compiled as one, so that their headers are
# parsed once. Names in anonymous namespaces must then differ within a folder.
function(burnish_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    # The subfolders of these share nearly all their headers.
    string(REGEX REPLACE "^(burnish/(backends|passes|report|search))/.*" "\\1" folder "${folder}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
