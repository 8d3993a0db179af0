#include "burnish/report/page/blocks.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/figures.h"

namespace burnish::page {
namespace {

// A table with more columns becomes a list of cards on a phone.
constexpr size_t kMostColumnsOnAPhone = 3;

Json cell_json(const Cell& cell, const Column& column) {
  const bool has_bar = cell.bar && std::isfinite(*cell.bar);
  return {{"text", cell.text},
          {"detail", cell.detail},
          {"bar", has_bar ? strf("{:.1f}%", 100 * std::clamp(*cell.bar, 0.0, 1.0)) : ""},
          {"title", column.title},
          {"kind", column.kind}};
}

}  // namespace

Json section(const std::string& id, const std::string& title, const std::vector<Json>& blocks) {
  return {{"id", id}, {"title", title}, {"blocks", blocks}};
}

Json paragraph(const std::string& text) { return {{"type", "paragraph"}, {"text", text}}; }

Json footnote(const std::string& text) { return {{"type", "footnote"}, {"text", text}}; }

Json table_block(const Table& table) {
  Json columns = Json::array();
  for (const Column& column : table.columns) {
    columns.push_back({{"title", column.title}, {"kind", column.kind}});
  }
  Json rows = Json::array();
  for (const Row& row : table.rows) {
    Json cells = Json::array();
    for (size_t i = 0; i < row.cells.size(); ++i) {
      cells.push_back(cell_json(row.cells[i], table.columns.at(i)));
    }
    rows.push_back({{"kind", row.kind}, {"cells", cells}});
  }
  return {{"type", "table"},
          {"columns", columns},
          {"rows", rows},
          {"fold", table.fold},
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

Json code_block(const std::vector<std::string>& lines) {
  Json items = Json::array();
  for (const std::string& line : lines) {
    items.push_back({{"text", line}, {"comment", line.starts_with('#')}});
  }
  return {{"type", "code"}, {"lines", items}};
}

std::string time_cell(const Json& milliseconds) {
  return milliseconds.is_null() ? "-" : duration_text(milliseconds.get<double>() / 1e3);
}

std::string size_cell(const Json& bytes) {
  return bytes.is_null() || bytes == 0 ? "-" : size_text(bytes.get<uint64_t>());
}

}  // namespace burnish::page
