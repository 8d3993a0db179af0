#include "burnish/runtime/json.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {

Json parse_shallow_json(std::string_view text) {
  constexpr int kDeepestNesting = 64;
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestNesting) throw InputError("it is nested too deeply");
    return true;
  });
}

void to_json(Json& json, const Settings& settings) {
  json = {{"threads", settings.threads},
          {"precision", settings.precision},
          {"fixed_shapes", settings.fixed_shapes},
          {"optimize", settings.optimize}};
  for (const auto& [name, range] : settings.shape_ranges) {
    json["shape_ranges"][name] = {{"min", range.least}, {"opt", range.usual}, {"max", range.most}};
  }
  if (settings.streams == 1 && settings.batch == 0) return;
  json["streams"] = settings.streams;
  json["batch"] = settings.batch;
}

void from_json(const Json& json, Settings& settings) {
  json.at("threads").get_to(settings.threads);
  json.at("precision").get_to(settings.precision);
  json.at("fixed_shapes").get_to(settings.fixed_shapes);
  json.at("optimize").get_to(settings.optimize);
  settings.streams = json.value("streams", 1);
  settings.batch = json.value("batch", 0);
  const Json ranges = json.value("shape_ranges", Json::object());
  for (const auto& [name, range] : ranges.items()) {
    settings.shape_ranges[name] = {range.at("min").get<Shape>(), range.at("opt").get<Shape>(),
                                   range.at("max").get<Shape>()};
  }
}

void to_json(Json& json, const ValueInfo& info) {
  json = {{"name", info.name}, {"type", to_string(info.dtype)}, {"shape", nullptr}};
  if (!info.shape) return;
  Json& shape = json["shape"] = Json::array();
  for (const Dim& dim : *info.shape) {
    if (dim.is_fixed()) {
      shape.push_back(dim.size);
    } else {
      shape.push_back(dim.name.empty() ? Json() : Json(dim.name));
    }
  }
}

void from_json(const Json& json, ValueInfo& info) {
  info = {};
  json.at("name").get_to(info.name);
  const auto type = json.at("type").get<std::string>();
  const auto dtype = parse_dtype(type);
  if (!dtype) throw Unsupported(strf("'{}' has the unknown type '{}'.", info.name, type));
  info.dtype = *dtype;
  if (json.at("shape").is_null()) return;
  auto& shape = info.shape.emplace();
  for (const Json& dim : json.at("shape")) {
    shape.push_back(
        {dim.is_number() ? dim.get<int64_t>() : -1, dim.is_string() ? dim.get<std::string>() : ""});
  }
}

}  // namespace burnish
