// A summary as Markdown.

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "burnish/report/summary.h"

namespace burnish {
namespace {

// A model's name or a runtime's message makes no markup.
std::string escaped(const std::string& text) {
  std::string plain;
  for (const char letter : printable(text)) {
    if (std::string_view("\\`*_[]<>|&~#!$").find(letter) != std::string_view::npos) plain += '\\';
    plain += letter;
  }
  return plain;
}

std::string markdown_table(const Table& table) {
  std::string text;
  for (const Table::Column& column : table.columns) text += "| " + escaped(column.title) + " ";
  text += "|\n";
  for (const Table::Column& column : table.columns)
    text += column.kind == "figure" ? "|---:" : "|---";
  text += "|\n";
  for (const Table::Row& row : table.rows) {
    for (const Table::Cell& cell : row.cells) text += "| " + escaped(cell.text) + " ";
    text += "|\n";
  }
  return text;
}

}  // namespace

std::string summary_markdown(const Summary& summary) {
  std::string text = strf("## {}\n\n", escaped(summary.source));
  if (!summary.verdict.empty()) text += strf("**{}**\n\n", escaped(summary.verdict));
  for (const Table& table : summary.tables) text += markdown_table(table) + "\n";
  text += escaped(strf("{}; {}. {}", summary.processor, summary.job, join(summary.legend, " ")));
  text += summary.notes.empty() ? "\n" : "\n\n";
  for (const std::string& note : summary.notes) text += "- " + escaped(note) + "\n";
  return text;
}

std::string report_markdown(const Report& report) { return summary_markdown(summary_of(report)); }

}  // namespace burnish
