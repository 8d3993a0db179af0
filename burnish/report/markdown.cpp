#include "burnish/report/markdown.h"

#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/report.h"
#include "burnish/report/summary.h"

namespace burnish {

std::string markdown_text(const std::string& text) {
  std::string plain;
  for (const char letter : text) {
    if (std::string_view("\\`*_[]<>|&~#!$").find(letter) != std::string_view::npos) plain += '\\';
    plain += letter;
  }
  return plain;
}

std::string markdown_table(const std::vector<std::vector<std::string>>& rows,
                           const std::vector<bool>& figures) {
  std::string text;
  for (const auto& row : rows) {
    for (const std::string& cell : row) text += "| " + markdown_text(cell) + " ";
    text += "|\n";
    if (&row != &rows.front()) continue;
    for (const bool is_figure : figures) text += is_figure ? "|---:" : "|---";
    text += "|\n";
  }
  return text;
}

std::string markdown_list(const std::vector<std::string>& items) {
  std::string text = items.empty() ? "" : "\n";
  for (const std::string& item : items) text += "- " + markdown_text(item) + "\n";
  return text;
}

std::string report_markdown(const Json& report) {
  const ReportView view = view_of(report);
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const ReportRow& row) {
    rows.push_back({row.name, row.runtime, row.time, row.speedup, row.drop, row.size, row.reason});
  };
  add(view.header);
  for (const ReportRow& row : view.rows) add(row);
  return strf("## {}\n\n**{}**\n\n{}\n{}; {}. {}\n{}", markdown_text(view.source),
              markdown_text(view.verdict),
              markdown_table(rows, {false, false, true, true, true, true, false}),
              markdown_text(view.processor), markdown_text(view.job),
              markdown_text(join(view.legend, " ")), markdown_list(view.notes));
}

}  // namespace burnish
