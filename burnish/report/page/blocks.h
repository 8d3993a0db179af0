#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "burnish/runtime/json.h"

// What a section is made of, as data for the templates. Every string is plain, printable text.

namespace burnish::page {

struct Column {
  std::string title;
  std::string kind;  // its class in the style sheet: "name", "figure", "words", "bar" or none
};

struct Cell {
  std::string text;
  std::string detail;         // a second, fainter line
  std::optional<double> bar;  // from 0 to 1
};

struct Row {
  std::vector<Cell> cells;
  std::string kind;  // its class in the style sheet, such as "winner"
};

struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
  std::string fold;  // if set, the table is hidden behind this line
};

using Facts = std::vector<std::pair<std::string, std::string>>;

Json section(const std::string& id, const std::string& title, const std::vector<Json>& blocks);

Json paragraph(const std::string& text);
Json footnote(const std::string& text);
Json table_block(const Table& table);
// Leaves out those with no value.
Json facts_block(const Facts& facts);
Json checklist(const std::vector<std::string>& checked, const std::vector<std::string>& unchecked);
// A line that starts with "#" is a comment.
Json code_block(const std::vector<std::string>& lines);

// These give "-" for null.
std::string time_cell(const Json& milliseconds);
std::string size_cell(const Json& bytes);

}  // namespace burnish::page
