// A report for the browser. All text reaches the page through the templates, which escape it.

#include <inja/inja.hpp>

#include "burnish/base/format.h"
#include "burnish/report/bench.h"
#include "burnish/report/fields.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/page/templates.h"
#include "burnish/report/report.h"

namespace burnish {
namespace {

Json sections_of(const page::Report& report) {
  return {page::plot_section(report),      page::candidates_section(report),
          page::layers_section(report),    page::latency_section(report),
          page::footprint_section(report), page::samples_section(report),
          page::checks_section(report),    page::machine_section(report),
          page::snippet_section(report)};
}

std::string render(std::string_view page_template, const Json& data) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  environment.set_search_included_templates_in_files(false);
  for (const auto& [name, text] : page::included_templates()) {
    environment.include_template(name, environment.parse(text));
  }
  return environment.render(page_template, inja::json(data));
}

}  // namespace

std::string report_html(const Json& report, const std::string& model_file) {
  try {
    const page::Report source{report, view_of(report), model_file};
    Json data = page::headline(source);
    data["sections"] = sections_of(source);
    return render(page::page_template(), data);
  } catch (const Json::exception& error) {
    refuse_report(error.what());
  }
}

std::string bench_html(const BenchView& view) {
  Json sections = Json::array();
  for (const BenchTable& own : view.tables) {
    page::Table table;
    for (const std::string& title : own.rows.front()) {
      const bool is_figure = table.columns.size() >= own.first_figure;
      table.columns.push_back({title, title == "Remark" ? "words" : is_figure ? "figure" : ""});
    }
    for (const auto& cells : std::span(own.rows).subspan(1)) {
      page::Row& row = table.rows.emplace_back();
      for (const std::string& cell : cells) row.cells.push_back({cell});
    }
    const bool is_last = &own == &view.tables.back();
    sections.push_back(page::section(
        strf("table-{}", sections.size() + 1), own.title,
        {page::table_block(table), page::footnote(is_last ? join(view.legend, " ") : "")}));
  }
  return render(page::page_template(),
                {{"source", view.source},
                 {"processor", view.processor},
                 {"job", view.job},
                 {"verdict", "What each technique buys. No gate has judged these versions."},
                 {"next_step", "For one that holds a budget, run burnish optimize."},
                 {"tiles", Json::array()},
                 {"notes", view.notes},
                 {"sections", sections}});
}

std::string report_html_summary(const Json& report) {
  try {
    const page::Report source{report, view_of(report)};
    Json data = page::headline(source);
    data["table"] = page::candidates_table(source);
    data["legend"] = source.view.legend;
    return render(page::summary_template(), data);
  } catch (const Json::exception& error) {
    refuse_report(error.what());
  }
}

}  // namespace burnish
