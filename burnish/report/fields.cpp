#include "burnish/report/fields.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"

namespace burnish {

Json milliseconds(std::optional<double> seconds) { return seconds ? Json(*seconds * 1e3) : Json(); }

const Json& optional_field(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string read_text(const Json& json) {
  return json.is_null() ? "" : printable(json.get_ref<const std::string&>());
}

double read_number(const Json& json) { return json.is_null() ? NAN : json.get<double>(); }

std::vector<std::string> read_texts(const Json& list) {
  std::vector<std::string> result;
  for (const Json& item : list) result.push_back(item.is_string() ? read_text(item) : item.dump());
  return result;
}

std::string estimate_text(const Json& estimate, std::string (*figure)(double), char unit) {
  return strf("{}{} [{}, {}]", figure(read_number(estimate.at("value"))), unit,
              figure(read_number(estimate.at("low"))), figure(read_number(estimate.at("high"))));
}

void refuse_report(std::string_view fault) {
  throw InputError(strf("the report is damaged: {}.\nOptimize the model again.", fault));
}

}  // namespace burnish
