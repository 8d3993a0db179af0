#pragma once

#include <string>

#include "burnish/report/summary.h"
#include "burnish/runtime/json.h"

// The parts of the page, as data for the templates. They throw Json::exception for a damaged
// report.

namespace burnish::page {

struct Report {
  const Json& json;
  ReportView view;
  std::string model_file;  // of the first shipped candidate

  size_t winner() const;
  const Json& candidate(size_t index) const;
  // "int8 static on openvino fixed"
  std::string title(size_t index) const;
  // The same for a sentence, with the name in quotes.
  std::string mention(size_t index) const;
};

// The source, the verdict, the notes and the winner's main figures.
Json headline(const Report& report);
Json candidates_table(const Report& report);

Json plot_section(const Report& report);
Json candidates_section(const Report& report);
Json layers_section(const Report& report);
Json latency_section(const Report& report);
Json footprint_section(const Report& report);
Json samples_section(const Report& report);
Json checks_section(const Report& report);
Json machine_section(const Report& report);
Json snippet_section(const Report& report);

}  // namespace burnish::page
