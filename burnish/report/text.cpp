// A summary for the terminal.

#include <algorithm>
#include <numeric>
#include <set>

#include "burnish/base/format.h"
#include "burnish/report/figures.h"
#include "burnish/report/printable.h"
#include "burnish/report/summary.h"

namespace burnish {
namespace {

constexpr size_t kLineWidth = 100;
// Columns before the reason. A wider table moves the rest of each name to a line of its own.
constexpr size_t kTableWidth = 108;
constexpr size_t kLongestName = 64;
constexpr size_t kLongestReason = 160;
constexpr size_t kFewCandidates = 2;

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

std::string heading_of(const Summary& summary) {
  return as_lines({summary.source + " on " + summary.processor, summary.job});
}

std::string legend_lines(const std::vector<std::string>& legend) {
  std::vector<std::string> lines;
  for (const std::string& item : legend) {
    if (lines.empty() || lines.back().size() + 2 + item.size() > kLineWidth) lines.emplace_back();
    lines.back() += "  " + item;
  }
  return as_lines(lines);
}

// The original and the winner; the best lossless candidate, and the best on another runtime; and
// those that look better than the winner. From the worst to the best.
std::vector<size_t> telling_candidates(const Report& report) {
  const Candidate& winner = report.candidates[report.winner];
  const auto merit_of = [&](size_t index) { return merit(report, report.candidates[index]); };
  std::vector<size_t> ranked(report.candidates.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), merit_of);
  std::set<size_t> shown = {0, report.winner};
  const auto show_best = [&](size_t most, const auto& test) {
    for (const size_t index : ranked) {
      if (most == 0 || !test(report.candidates[index])) continue;
      shown.insert(index);
      --most;
    }
  };
  const auto is_behind = [&](const Candidate& own) {
    return own.speedup && own.outcome == Outcome::lost;
  };
  if (!winner.lossless) show_best(1, [&](auto& own) { return is_behind(own) && own.lossless; });
  show_best(1, [&](auto& own) { return is_behind(own) && own.runtime != winner.runtime; });
  show_best(kFewCandidates,
            [&](auto& own) { return merit(report, own) > merit_of(report.winner); });
  if (winner.lossless)
    show_best(kFewCandidates, [](auto& own) { return own.outcome == Outcome::rejected; });
  std::vector<size_t> order(shown.begin(), shown.end());
  std::ranges::stable_sort(order.begin() + 1, order.end(), {}, merit_of);
  return order;
}

Table brief_table(const Report& report, const std::vector<size_t>& shown) {
  constexpr size_t kRateColumn = 3;
  constexpr size_t kSizeColumn = 6;
  Table table{{{"Candidate", "name"},
               {"Runtime"},
               {"Time", "figure"},
               {report.new_tokens > 0 ? "Tokens/s" : "Samples/s", "figure"},
               {"Speed-up", "figure"},
               {"Drop", "figure"},
               {"Size", "figure"},
               {"Result", "words"}}};
  for (const size_t index : shown) {
    const Candidate& candidate = report.candidates[index];
    CandidateCells cells = cells_of(report, index);
    if (const auto drop = evidence_of(candidate).drop) cells.drop = points_text(drop->value) + "%";
    const Settings& settings = candidate.settings;
    std::string runtime = candidate.runtime;
    if (settings.precision != "f32") runtime += " " + settings.precision;
    if (settings.threads != report.candidates.front().settings.threads)
      runtime += ", " + counted(static_cast<uint64_t>(settings.threads), "thread");
    table.add_row({cells.name, runtime, cells.time, cells.rate, speedup_cell(candidate), cells.drop,
                   cells.size, cells.reason},
                  index == report.winner ? "winner" : "");
  }
  if (!report.goal.by_size) table.remove_column(kSizeColumn);
  if (report.new_tokens == 0 && !report.goal.tunes_load) table.remove_column(kRateColumn);
  return table;
}

// The verdict of a search quotes nobody, so each full stop before a space ends a sentence.
std::vector<std::string> sentences_of(const std::string& text) {
  std::vector<std::string> sentences;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find(". ", at), text.size() - 1) + 1;
    sentences.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return sentences;
}

}  // namespace

std::string summary_text(const Summary& summary) {
  std::vector<std::string> parts = {heading_of(summary)};
  for (const Table& table : summary.tables) parts.push_back(table_text(table));
  parts.push_back(legend_lines(summary.legend));
  if (!summary.offers.rows.empty())
    parts.push_back("What another budget would buy:\n" + table_text(summary.offers, false));
  parts.push_back(as_lines(summary.notes, "Note: "));
  parts.push_back(as_lines({summary.verdict, summary.next_step}));
  return join_present(parts, "\n");
}

std::string report_text(const Report& report) {
  Summary summary = summary_of(report);
  summary.tables.front() = narrowed(summary.tables.front());
  return summary_text(summary);
}

std::string report_brief(const Report& report) {
  const Summary summary = summary_of(report);
  const std::vector<size_t> shown = telling_candidates(report);
  std::string table = table_text(narrowed(brief_table(report, shown)));
  if (const size_t others = report.candidates.size() - shown.size(); others > 0)
    table += strf("  {} more: see --verbose, or report.html in the package.\n", others);
  return join_present({heading_of(summary), table, as_lines(summary.notes, "Note: "),
                       as_lines(sentences_of(summary.verdict)) + as_lines({summary.next_step})},
                      "\n");
}

}  // namespace burnish
