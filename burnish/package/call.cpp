#include "burnish/package/call.h"

#include "burnish/report/fields.h"

namespace burnish {

void from_json(const Json& json, CallConvention& call) {
  call = {.json = json, .is_named = json.at("kind") == "named"};
  const Fields field = Fields{.from = &json}.if_present();
  field.nullable("weights", call.weights);
  field.nullable("code", call.code);
  const Json defaults = json.value("defaults", Json::object());
  for (const auto& item : defaults.items()) call.defaults.insert(item.key());
  const Json spare = json.value("spare", Json::object());
  for (const auto& item : spare.items())
    Fields{.from = &spare}.nullable(item.key().c_str(), call.spare[item.key()]);
}

bool have_same_arguments(const CallConvention& a, const CallConvention& b) {
  const auto essence = [](nlohmann::json call) {
    call.erase("spare");
    call.erase("code");
    if (call["written"].empty()) call.erase("written");
    return call;
  };
  return essence(a.json) == essence(b.json);
}

}  // namespace burnish
