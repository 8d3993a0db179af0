#pragma once

#include <map>
#include <string>
#include <string_view>

#include "burnish/runtime/json.h"

namespace burnish::page {

// The files of templates/ by name, which CMake embeds. They are inja templates.
std::map<std::string, std::string_view> template_files();

// Every string of the data is made printable, and escaped if the file is HTML.
std::string render(const std::string& file, const Json& data);

}  // namespace burnish::page
