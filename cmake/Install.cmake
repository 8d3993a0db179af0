# bin/, lib/, the promised headers and the files for find_package(burnish).

include(CMakePackageConfigHelpers)

# Not GNUInstallDirs: the library finds its worker in ../bin, so it must be one level deep.
install(TARGETS burnish EXPORT burnish LIBRARY DESTINATION lib)
install(TARGETS burnish_engine LIBRARY DESTINATION lib)
install(TARGETS burnish_command burnish_worker RUNTIME DESTINATION bin)

# burnish.h, and all that it includes.
set(pending burnish/burnish.h)
set(public_headers "")
while(pending)
  list(POP_FRONT pending header)
  if(NOT header IN_LIST public_headers)
    list(APPEND public_headers ${header})
    file(STRINGS "${PROJECT_SOURCE_DIR}/${header}" lines REGEX "^#include \"")
    list(TRANSFORM lines REPLACE "^#include \"([^\"]+)\".*" "\\1")
    list(APPEND pending ${lines})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION include/${folder})
  endif()
endwhile()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})

install(EXPORT burnish FILE burnishConfig.cmake NAMESPACE burnish:: DESTINATION lib/cmake/burnish)
write_basic_package_version_file(burnishConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/burnishConfigVersion.cmake" DESTINATION lib/cmake/burnish)
