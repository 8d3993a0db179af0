#include "burnish/report/page/blocks.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "burnish/report/figures.h"

namespace burnish::page {
namespace {

// A table with more columns becomes a list of cards on a phone.
constexpr size_t kMostColumnsOnAPhone = 3;

double longest_bar(const Table& table, size_t column) {
  const auto is_side = [&](size_t i) { return table.columns[i].kind.starts_with("bar "); };
  double longest = 0;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (i != column && !(is_side(i) && is_side(column))) continue;
    for (const Table::Row& row : table.rows)
      longest = std::fmax(longest, row.cells[i].bar.value_or(0));
  }
  return longest;
}

Json cell_json(const Table::Cell& cell, const Table::Column& column, double longest) {
  const double bar = cell.bar.value_or(NAN) / longest;
  return {{"text", cell.text},
          {"detail", cell.detail},
          {"bar", std::isfinite(bar) ? share_text(std::clamp(bar, 0.0, 1.0)) : ""},
          {"title", column.title},
          {"kind", column.kind}};
}

}  // namespace

Json section(const std::string& id, const std::string& title, const std::vector<Json>& blocks) {
  return {{"id", id}, {"title", title}, {"blocks", blocks}};
}

Json paragraph(const std::string& text) { return {{"type", "paragraph"}, {"text", text}}; }

Json footnote(const std::string& text) { return {{"type", "footnote"}, {"text", text}}; }

Json table_block(const Table& table, const std::string& fold) {
  Json columns = Json::array();
  std::vector<double> longest;
  for (const Table::Column& column : table.columns) {
    longest.push_back(longest_bar(table, longest.size()));
    columns.push_back({{"title", column.title}, {"kind", column.kind}});
  }
  Json rows = Json::array();
  for (const Table::Row& row : table.rows) {
    Json cells = Json::array();
    for (size_t i = 0; i < row.cells.size(); ++i) {
      cells.push_back(cell_json(row.cells[i], table.columns[i], longest[i]));
    }
    rows.push_back({{"kind", row.kind}, {"cells", cells}});
  }
  return {{"type", "table"},
          {"columns", columns},
          {"rows", rows},
          {"fold", fold},
          {"cards", table.columns.size() > kMostColumnsOnAPhone}};
}

Json facts_block(const Facts& facts) {
  Json items = Json::array();
  for (const auto& [name, value] : facts) {
    if (!value.empty()) items.push_back({{"name", name}, {"value", value}});
  }
  return {{"type", "facts"}, {"items", items}};
}

Json checklist(const std::vector<std::string>& checked, const std::vector<std::string>& unchecked) {
  return {{"type", "checklist"}, {"checked", checked}, {"unchecked", unchecked}};
}

Json code_block(const std::string& code) {
  Json items = Json::array();
  std::istringstream lines(code);
  for (std::string line; std::getline(lines, line);) {
    items.push_back({{"text", line}, {"comment", line.starts_with('#')}});
  }
  return {{"type", "code"}, {"lines", items}};
}

}  // namespace burnish::page
