#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The markup, as inja templates over the data of sections.h and blocks.h.

namespace burnish::page {

std::string_view page_template();
std::string_view summary_template();
std::string_view style_sheet();

// What the page includes, by name.
std::vector<std::pair<std::string, std::string_view>> included_templates();

}  // namespace burnish::page
