# Compiles the templates and the style sheet of the report's page into the library.

file(GLOB templates CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/burnish/report/page/templates/*")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
foreach(template IN LISTS templates)
  cmake_path(GET template FILENAME name)
  file(READ "${template}" text)
  string(APPEND template_rows "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/page_templates.cpp" @ONLY CONTENT [[
#include "burnish/report/page/templates.h"
std::map<std::string, std::string_view> burnish::page::template_files() { return {@template_rows@}; }
]])
target_sources(burnish_cold PRIVATE "${PROJECT_BINARY_DIR}/page_templates.cpp")
