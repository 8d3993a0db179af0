// A report for the terminal.

#include <algorithm>
#include <array>
#include <numeric>

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "burnish/report/summary.h"

namespace burnish {
namespace {

constexpr size_t kLineWidth = 100;
// Columns before the reason. A wider table moves the rest of each name to a line of its own.
constexpr size_t kTableWidth = 108;
constexpr size_t kLongestName = 64;
constexpr size_t kLongestReason = 160;
constexpr std::string_view kGap = "  ";

struct Column {
  std::string ReportRow::* cell;
  bool right_aligned = false;
};

constexpr std::array<Column, 7> kColumns = {{{&ReportRow::name},
                                             {&ReportRow::runtime},
                                             {&ReportRow::time, true},
                                             {&ReportRow::rate, true},
                                             {&ReportRow::speedup},
                                             {&ReportRow::drop},
                                             {&ReportRow::size, true}}};
using Widths = std::array<size_t, kColumns.size()>;

std::string shortened(const std::string& text, size_t width) {
  if (text_width(text) <= width) return text;
  size_t end = 0;
  while (text_width(std::string_view(text).substr(0, end + 1)) <= width - 3) ++end;
  return text.substr(0, end) + "...";
}

Widths widths_of(const std::vector<ReportRow>& rows) {
  Widths widths{};
  for (const ReportRow& row : rows) {
    for (size_t i = 0; i < kColumns.size(); ++i) {
      widths[i] = std::max(widths[i], text_width(row.*kColumns[i].cell));
    }
  }
  return widths;
}

size_t total_width(const Widths& widths) {
  const size_t columns = widths.size() - static_cast<size_t>(std::ranges::count(widths, 0));
  return std::accumulate(widths.begin(), widths.end(), kGap.size() * (columns + 1));
}

// A name such as "int8 static, 3 layers float" breaks after its first comma.
std::vector<ReportRow> with_names_broken(const std::vector<ReportRow>& rows) {
  std::vector<ReportRow> broken;
  for (const ReportRow& row : rows) {
    broken.push_back(row);
    const size_t comma = row.name.find(", ");
    if (comma == std::string::npos) continue;
    broken.back().name.resize(comma + 1);
    broken.push_back({.name = " " + row.name.substr(comma + 1)});
  }
  return broken;
}

std::string line_of(const ReportRow& row, const Widths& widths) {
  std::string line = row.winner ? "> " : "  ";
  for (size_t i = 0; i < kColumns.size(); ++i) {
    if (widths[i] == 0) continue;
    const std::string& cell = row.*kColumns[i].cell;
    const std::string padding(widths[i] - text_width(cell), ' ');
    line += kColumns[i].right_aligned ? padding + cell : cell + padding;
    line += kGap;
  }
  line += shortened(row.reason, kLongestReason);
  line.erase(line.find_last_not_of(' ') + 1);
  return line + "\n";
}

std::string table_of(const ReportView& view) {
  std::vector<ReportRow> rows = view.rows;
  rows.insert(rows.begin(), view.header);
  for (ReportRow& row : rows) row.name = shortened(row.name, kLongestName);
  if (total_width(widths_of(rows)) > kTableWidth) rows = with_names_broken(rows);
  const Widths widths = widths_of(rows);

  ReportRow rule = {.reason = std::string(view.header.reason.size(), '-')};
  for (size_t i = 0; i < kColumns.size(); ++i) rule.*kColumns[i].cell = std::string(widths[i], '-');
  rows.insert(rows.begin() + 1, rule);

  std::string table;
  for (const ReportRow& row : rows) table += line_of(row, widths);
  return table;
}

std::string legend_lines(const std::vector<std::string>& legend) {
  std::vector<std::string> lines;
  for (const std::string& item : legend) {
    if (lines.empty() || lines.back().size() + kGap.size() + item.size() > kLineWidth) {
      lines.emplace_back();
    }
    lines.back().append(kGap).append(item);
  }
  return lines.empty() ? "" : "\n" + join(lines, "\n") + "\n";
}

std::string offer_lines(const std::vector<Offer>& offers) {
  if (offers.empty()) return "";
  const auto padding = [&](const Offer& offer, std::string Offer::* cell) {
    size_t width = 0;
    for (const Offer& other : offers) width = std::max(width, text_width(other.*cell));
    return std::string(width - text_width(offer.*cell), ' ');
  };
  std::string text = "What another budget would buy:\n";
  for (const Offer& offer : offers) {
    text += strf("{} {}{}  {}{}  {}{}  {}\n", offer.winner ? '>' : ' ',
                 padding(offer, &Offer::budget), offer.budget, padding(offer, &Offer::gain),
                 offer.gain, offer.candidate, padding(offer, &Offer::candidate), offer.evidence);
  }
  return text + "\n";
}

}  // namespace

std::string report_text(const Json& report) {
  const ReportView view = view_of(report);
  std::string text = strf("{} on {}\n{}\n\n{}{}\n", view.source, view.processor, view.job,
                          table_of(view), legend_lines(view.legend));
  text += offer_lines(view.offers);
  for (const std::string& note : view.notes) text += strf("Note: {}\n", note);
  if (!view.notes.empty()) text += '\n';
  text += view.verdict + "\n";
  if (!view.next_step.empty()) text += view.next_step + "\n";
  return text;
}

}  // namespace burnish
