#include "burnish/report/table.h"

#include <algorithm>

#include "burnish/report/printable.h"

namespace burnish {
namespace {

bool is_right(std::string_view sides, size_t column) {
  return column < sides.size() && sides[column] == 'r';
}

// A row's last cell may run on if it stands on the left, so it does not widen its column.
std::vector<size_t> widths_of(const std::vector<Cells>& rows, std::string_view sides) {
  std::vector<size_t> widths;
  for (const Cells& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      if (i + 1 < row.size() || is_right(sides, i))
        widths[i] = std::max(widths[i], text_width(printable(row[i])));
    }
  }
  return widths;
}

std::string line_of(const Cells& row, const std::vector<size_t>& widths, std::string_view sides,
                    std::string_view indent) {
  std::string line(indent);
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string cell = printable(row[i]);
    const std::string padding(widths[i] - std::min(widths[i], text_width(cell)), ' ');
    line += (is_right(sides, i) ? padding + cell : cell + padding) + "  ";
  }
  return line.erase(line.find_last_not_of(' ') + 1) + "\n";
}

}  // namespace

void Table::add_row(const Cells& texts, const std::string& kind) {
  rows.push_back({.kind = kind});
  for (const std::string& text : texts) rows.back().cells.push_back({text});
  rows.back().cells.resize(columns.size());
}

void Table::remove_column(size_t index) {
  columns.erase(columns.begin() + static_cast<ptrdiff_t>(index));
  for (Row& row : rows) row.cells.erase(row.cells.begin() + static_cast<ptrdiff_t>(index));
}

std::string aligned(const std::vector<Cells>& rows, std::string_view sides,
                    std::string_view indent) {
  const auto widths = widths_of(rows, sides);
  std::string text;
  for (const Cells& row : rows) text += line_of(row, widths, sides, indent);
  return text;
}

std::string table_text(const Table& table, bool with_header) {
  std::string sides;
  std::vector<Cells> rows(table.rows.size() + 1);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    sides += table.columns[i].kind == "figure" ? 'r' : 'l';
    if (with_header) rows.back().push_back(table.columns[i].title);
    for (size_t row = 0; row < table.rows.size(); ++row)
      rows[row].push_back(table.rows[row].cells[i].text);
  }
  const auto widths = widths_of(rows, sides);
  std::string text;
  if (with_header) {
    Cells rule;
    for (const std::string& title : rows.back())
      rule.emplace_back(std::max(widths[rule.size()], text_width(title)), '-');
    text = line_of(rows.back(), widths, sides, "  ") + line_of(rule, widths, sides, "  ");
  }
  for (size_t row = 0; row < table.rows.size(); ++row)
    text += line_of(rows[row], widths, sides, table.rows[row].kind == "winner" ? "> " : "  ");
  return text;
}

}  // namespace burnish
