#include "burnish/report/fields.h"

namespace burnish {

Json sanitized(const Json& json, std::string (*filter)(std::string_view)) {
  if (json.is_string()) return filter(json.get_ref<const std::string&>());
  if (json.is_number_float() && !std::isfinite(json.get<double>())) return nullptr;
  if (!json.is_structured()) return json;
  Json copy(json.type());
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_array()) {
      copy.push_back(sanitized(*item, filter));
    } else {
      copy[filter(item.key())] = sanitized(*item, filter);
    }
  }
  return copy;
}

Fields Fields::object(const char* key) const {
  return from ? Fields{.from = &from->at(key)} : Fields{.to = &(*to)[key]};
}

void Fields::milliseconds(const char* key, std::optional<double>& seconds) const {
  if (to) (*to)[key] = seconds ? Json(*seconds * 1e3) : Json();
  if (const Json* stored = find(key); stored && !stored->is_null())
    seconds = stored->get<double>() / 1e3;
}

void Fields::milliseconds(const char* key, double& seconds) const {
  std::optional<double> value = to ? seconds : NAN;
  milliseconds(key, value);
  seconds = *value;
}

const Json* Fields::find(const char* key) const {
  return !from || (may_lack && !from->contains(key)) ? nullptr : &from->at(key);
}

}  // namespace burnish
