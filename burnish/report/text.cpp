// A summary for the terminal.

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "burnish/report/summary.h"

namespace burnish {
namespace {

constexpr size_t kLineWidth = 100;
// Columns before the reason. A wider table moves the rest of each name to a line of its own.
constexpr size_t kTableWidth = 108;
constexpr size_t kLongestName = 64;
constexpr size_t kLongestReason = 160;

void shorten(std::string& text, size_t width) {
  if (text_width(text) <= width) return;
  size_t end = 0;
  while (text_width(std::string_view(text).substr(0, end + 1)) <= width - 3) ++end;
  text = text.substr(0, end) + "...";
}

// A name such as "int8 static, 3 layers float" breaks after its first comma.
Table narrowed(Table candidates) {
  Table broken{candidates.columns};
  for (Table::Row& row : candidates.rows) {
    std::string& name = row.cells.front().text;
    shorten(name, kLongestName);
    shorten(row.cells.back().text, kLongestReason);
    broken.rows.push_back(row);
    const size_t comma = name.find(", ");
    if (comma == std::string::npos) continue;
    broken.rows.back().cells.front().text.resize(comma + 1);
    broken.add_row({" " + name.substr(comma + 1)});
  }
  const size_t width = table_text(candidates).find(candidates.columns.back().title);
  return width > kTableWidth ? broken : candidates;
}

// Empty texts are left out.
std::string as_lines(const std::vector<std::string>& texts, const std::string& label = "") {
  std::string lines;
  for (const std::string& text : texts) {
    if (!text.empty()) lines += label + printable(text) + "\n";
  }
  return lines;
}

std::string legend_lines(const std::vector<std::string>& legend) {
  std::vector<std::string> lines;
  for (const std::string& item : legend) {
    if (lines.empty() || lines.back().size() + 2 + item.size() > kLineWidth) lines.emplace_back();
    lines.back() += "  " + item;
  }
  return as_lines(lines);
}

}  // namespace

std::string summary_text(const Summary& summary) {
  std::vector<std::string> parts = {
      as_lines({summary.source + " on " + summary.processor, summary.job})};
  for (const Table& table : summary.tables) parts.push_back(table_text(table));
  parts.push_back(legend_lines(summary.legend));
  if (!summary.offers.rows.empty())
    parts.push_back("What another budget would buy:\n" + table_text(summary.offers, false));
  parts.push_back(as_lines(summary.notes, "Note: "));
  parts.push_back(as_lines({summary.verdict, summary.next_step}));
  std::erase(parts, "");
  return join(parts, "\n");
}

std::string report_text(const Report& report) {
  Summary summary = summary_of(report);
  summary.tables.front() = narrowed(summary.tables.front());
  return summary_text(summary);
}

}  // namespace burnish
