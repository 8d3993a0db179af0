// JSON as Burnish prints it: indented, with each list of plain values on one line.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/report/report.h"

namespace burnish {
namespace {

std::string plain_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void append_json(const Json& json, const std::string& indent, std::string& text) {
  if (!json.is_structured() || json.empty()) {
    text += plain_text(json);
    return;
  }
  const bool one_line = json.is_array() && std::all_of(json.begin(), json.end(), [](const Json& j) {
                          return j.is_primitive();
                        });
  const std::string inner = indent + "  ";
  text += json.is_array() ? '[' : '{';
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item != json.begin()) text += one_line ? ", " : ",";
    if (!one_line) text += "\n" + inner;
    if (json.is_object()) text += plain_text(item.key()) + ": ";
    append_json(*item, inner, text);
  }
  if (!one_line) text += "\n" + indent;
  text += json.is_array() ? ']' : '}';
}

}  // namespace

std::string json_text(const Json& json) {
  std::string text;
  append_json(json, "", text);
  return text;
}

}  // namespace burnish
