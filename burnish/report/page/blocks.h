#pragma once

#include <string>
#include <utility>
#include <vector>

#include "burnish/report/table.h"
#include "burnish/runtime/json.h"

// What a section is made of, as data for the templates. Every string is plain text.

namespace burnish::page {

using Facts = std::vector<std::pair<std::string, std::string>>;

Json section(const std::string& id, const std::string& title, const std::vector<Json>& blocks);

Json paragraph(const std::string& text);
Json footnote(const std::string& text);
// Bars are scaled to the longest in their column, or in the columns before and after together.
// With a `fold`, the table is hidden behind that line.
Json table_block(const Table& table, const std::string& fold = "");
// Leaves out those with no value.
Json facts_block(const Facts& facts);
Json checklist(const std::vector<std::string>& checked, const std::vector<std::string>& unchecked);
// A line that starts with "#" is a comment.
Json code_block(const std::string& code);

}  // namespace burnish::page
