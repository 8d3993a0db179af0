#pragma once

#include <string>

#include "burnish/report/summary.h"

// The parts of the page, as data for the templates.

namespace burnish::page {

// The winner's main figures.
Json tiles_of(const Report& report);

Json plot_section(const Report& report, const Table& offers);
Json layers_section(const Report& report);
Json latency_section(const Report& report);
Json footprint_section(const Report& report);
Json samples_section(const Report& report);
Json checks_section(const Report& report);
Json machine_section(const Report& report);
// `model_file` is the first shipped candidate's.
Json snippet_section(const Report& report, const std::string& model_file);

}  // namespace burnish::page
