// A bench's tables, for the terminal and as Markdown.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/bench.h"
#include "burnish/report/fields.h"
#include "burnish/report/figures.h"
#include "burnish/report/markdown.h"
#include "burnish/report/printable.h"

namespace burnish {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kNameColumns = 3;
constexpr double kMostlyIntegers = 0.9;

std::string cell(const Json& value, std::string (*figure)(double)) {
  return value.is_null() ? "-" : figure(read_number(value));
}

std::string time_text(double milliseconds) { return duration_text(milliseconds / 1e3); }
std::string bytes_text(double bytes) { return size_text(static_cast<uint64_t>(bytes)); }
std::string drop_text(double share) { return points_text(share) + "%"; }

Cells name_cells(const Json& row) {
  return {read_text(row.at("technique")), read_text(row.at("name")), read_text(row.at("runtime")),
          std::to_string(row.at("batch").get<size_t>())};
}

std::string remark_of(const Json& row) {
  if (!row.at("skipped").is_null()) return "not measured: " + read_text(row.at("skipped"));
  const Json& share = row.at("integer_share");
  if (share.is_null() || read_number(share) >= kMostlyIntegers) return "";
  return percent(read_number(share)) + " of multiplications in int8";
}

Cells time_cells(const Json& row) {
  const Json& time = row.at("milliseconds");
  if (time.is_null()) return {"-", "-", "-", "-", "-", "-", "-", "-", remark_of(row)};
  return {cell(time.at("value"), time_text),
          strf("[{}, {}]", cell(time.at("low"), time_text), cell(time.at("high"), time_text)),
          cell(row.at("p90_milliseconds"), time_text),
          cell(row.at("p99_milliseconds"), time_text),
          cell(row.at("milliseconds_per_sample"), time_text),
          cell(row.at("samples_per_second"), rate_text),
          cell(row.at("tokens_per_second"), rate_text),
          estimate_text(row.at("speedup"), three_digits, 'x'),
          remark_of(row)};
}

Cells answer_cells(const Json& row) {
  return {cell(row.at("host_bytes"), bytes_text), cell(row.at("device_bytes"), bytes_text),
          cell(row.at("bytes"), bytes_text),      cell(row.at("accuracy"), share_text),
          cell(row.at("f1_micro"), share_text),   cell(row.at("f1_macro"), share_text),
          cell(row.at("agreement"), share_text),  cell(row.at("drop"), drop_text)};
}

BenchTable table_of(const std::string& title, const Cells& header, const Json& rows,
                    Cells (*cells_of)(const Json&), bool with_skipped) {
  BenchTable table{title, {{"Technique", "Version", "Runtime", "Batch"}}, kNameColumns};
  std::ranges::copy(header, std::back_inserter(table.rows.front()));
  for (const Json& row : rows) {
    if (!with_skipped && !row.at("skipped").is_null()) continue;
    std::ranges::copy(cells_of(row), std::back_inserter(table.rows.emplace_back(name_cells(row))));
  }
  for (size_t column = table.rows.front().size(); column-- > kNameColumns;) {
    const auto is_blank = [&](const Cells& row) {
      return row[column].empty() || row[column] == "-";
    };
    if (!std::all_of(table.rows.begin() + 1, table.rows.end(), is_blank)) continue;
    for (Cells& row : table.rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  return table;
}

std::string job_of(const Json& bench) {
  const Json& samples = bench.at("samples");
  const bool random = samples.at("random").get<bool>();
  std::string job = counted(samples.at("scored").size(), random ? "random input" : "sample");
  if (const size_t others = samples.at("calibration").size(); others > 0)
    job += strf(" scored, {} more to calibrate", others);
  const auto passes = bench.at("passes").get<size_t>();
  return strf("{}, {} pass{}, {}", job, passes, passes == 1 ? "" : "es",
              counted(bench.at("threads").get<uint64_t>(), "thread"));
}

bool is_figure(const BenchTable& table, size_t column) {
  return column >= table.first_figure && table.rows.front()[column] != "Remark";
}

}  // namespace

BenchView bench_view(const Json& bench) {
  const std::string metric = read_text(bench.at("metric"));
  const Json& rows = bench.at("rows");
  BenchView view{read_text(bench.at("source")), read_text(bench.at("hardware").at("processor")),
                 job_of(bench)};
  view.tables = {table_of("Time",
                          {"Per batch", "Interval", "p90", "p99", "Per sample", "Samples/s",
                           "Tokens/s", "Speed-up", "Remark"},
                          rows, time_cells, true),
                 table_of("Memory and answers",
                          {"Host memory", "GPU memory", "Size", "Accuracy", "F1 micro", "F1 macro",
                           "Agreement", strf("Drop ({})", metric)},
                          rows, answer_cells, false)};
  view.legend = {"Times are medians with 95% intervals; of under 6 calls, with their range.",
                 "Speed-ups, agreement and drops are against the first row of each batch size.",
                 "Host memory is a worker's peak, or for a framework that of the whole process."};
  if (metric == "perplexity")
    view.legend.emplace_back("Speed-ups are by the token, and agreement is of greedy tokens.");
  view.notes = read_texts(bench.at("notes"));
  return view;
}

std::string bench_text(const BenchView& view) {
  std::string text = strf("{} on {}\n{}\n", view.source, view.processor, view.job);
  for (const BenchTable& table : view.tables) {
    std::vector<Cells> rows = table.rows;
    std::vector<size_t> widths(rows.front().size());
    for (const Cells& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], text_width(row[i]));
    }
    Cells rule;
    for (size_t i = 0; i < widths.size(); ++i)
      rule.emplace_back(rows[0][i] == "Remark" ? rows[0][i].size() : widths[i], '-');
    rows.insert(rows.begin() + 1, rule);
    text += '\n';
    for (const Cells& row : rows) {
      std::string line;
      for (size_t i = 0; i < row.size(); ++i) {
        const std::string padding(widths[i] - text_width(row[i]), ' ');
        line += "  " + (is_figure(table, i) ? padding + row[i] : row[i] + padding);
      }
      text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
    }
  }
  text += "\n  " + join(view.legend, "\n  ") + "\n";
  if (!view.notes.empty()) text += "\nNote: " + join(view.notes, "\nNote: ") + "\n";
  return text;
}

std::string bench_markdown(const BenchView& view) {
  std::string text = strf("## {}\n\n{}; {}.\n", markdown_text(view.source),
                          markdown_text(view.processor), view.job);
  for (const BenchTable& table : view.tables) {
    std::vector<bool> figures;
    for (size_t i = 0; i < table.rows.front().size(); ++i) figures.push_back(is_figure(table, i));
    text += "\n" + markdown_table(table.rows, figures);
  }
  return text + "\n" + join(view.legend, " ") + "\n" + markdown_list(view.notes);
}

}  // namespace burnish
