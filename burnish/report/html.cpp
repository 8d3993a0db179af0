// A summary for the browser. All text reaches the page through the templates, which escape it.

#include "burnish/base/format.h"
#include "burnish/report/bench.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/page/templates.h"

namespace burnish {
namespace {

Json headline(const Summary& summary) {
  return {{"source", summary.source},   {"processor", summary.processor}, {"job", summary.job},
          {"verdict", summary.verdict}, {"next_step", summary.next_step}, {"notes", summary.notes},
          {"legend", summary.legend},   {"tiles", Json::array()}};
}

// The plot refers to the candidates by these numbers.
Json numbered_candidates(const Summary& summary) {
  Table table = summary.tables.front();
  table.columns.insert(table.columns.begin(), {"#", "number"});
  for (size_t i = 0; i < table.rows.size(); ++i)
    table.rows[i].cells.insert(table.rows[i].cells.begin(), Table::Cell{std::to_string(i + 1)});
  return page::table_block(table);
}

}  // namespace

std::string report_html(const Report& report, const std::string& model_file) {
  const Summary summary = summary_of(report);
  Json data = headline(summary);
  data["tiles"] = page::tiles_of(report);
  data["sections"] = {
      page::plot_section(report, summary.offers),
      page::section("candidates", "Candidates",
                    {numbered_candidates(summary), page::footnote(join(summary.legend, " "))}),
      page::layers_section(report),
      page::latency_section(report),
      page::footprint_section(report),
      page::samples_section(report),
      page::checks_section(report),
      page::machine_section(report),
      page::snippet_section(report, model_file)};
  return page::render("page.html", data);
}

std::string bench_html(const Summary& summary) {
  Json data = headline(summary);
  data["verdict"] = "What each technique buys. These versions were not held to a budget.";
  data["next_step"] = "For one that holds a budget, run burnish optimize.";
  Json& sections = data["sections"];
  for (const Table& table : summary.tables) {
    const bool is_last = &table == &summary.tables.back();
    sections.push_back(page::section(
        strf("table-{}", sections.size() + 1), table.title,
        {page::table_block(table), page::footnote(is_last ? join(summary.legend, " ") : "")}));
  }
  return page::render("page.html", data);
}

std::string report_html_summary(const Report& report) {
  const Summary summary = summary_of(report);
  Json data = headline(summary);
  data["table"] = numbered_candidates(summary);
  return page::render("summary.html", data);
}

}  // namespace burnish
