#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "burnish/measure/evidence.h"

// Figures as a report prints them. A number that is not finite reads "?".

namespace burnish {

// "850 us", "21.7 ms", "1.20 s"
std::string duration_text(double seconds);
// "512 B", "46.8 MB"
std::string size_text(uint64_t bytes);
// "512", "1.81 G"
std::string quantity_text(double count);
// "46.1", "1.81 k"
std::string rate_text(double rate);
// "2.01", "12.4", "310"
std::string three_digits(double value);
// "12.5%"
std::string share_text(double share);
// A share in per cent, without the sign: "0.31", "12.5", "0.004"
std::string points_text(double share);
// "2.01x [1.97, 2.05]"
std::string estimate_text(const Estimate& estimate, std::string (*figure)(double), char unit);

// For tables: "-" if there is no value, or no bytes.
std::string cell_text(std::optional<double> value, std::string (*figure)(double));
std::string size_cell(uint64_t bytes);

}  // namespace burnish
