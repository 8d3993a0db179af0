#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/runtime/json.h"

// The values of a report. Reading one of the wrong type throws Json::exception.

namespace burnish {

// Null for no time.
Json milliseconds(std::optional<double> seconds);

// Null if the key is absent, as it is in a report that was written before the key was added.
const Json& optional_field(const Json& object, const char* key);

// Printable, and empty for null.
std::string read_text(const Json& json);
// NaN for null.
double read_number(const Json& json);
std::vector<std::string> read_texts(const Json& list);

// "2.01x [1.97, 2.05]"
std::string estimate_text(const Json& estimate, std::string (*figure)(double), char unit);

// Throws the InputError for JSON that is not a report.
[[noreturn]] void refuse_report(std::string_view fault);

}  // namespace burnish
