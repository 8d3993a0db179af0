#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>

#include "burnish/runtime/json.h"

namespace burnish {

// How a package's arguments map to its inputs. Python writes it, and the core reads only this much.
struct CallConvention {
  Json json = {{"kind", "named"}};

  bool is_named = true;            // an array for each input's name, as ONNX has it
  std::set<std::string> defaults;  // the arguments that have one
  // Arguments that the samples lacked, with the one value that changes no answer, if not all do.
  std::map<std::string, std::optional<double>> spare;
  // Fingerprints of a PyTorch module. Each may be empty.
  std::string weights;
  std::string code;
};

inline void to_json(Json& json, const CallConvention& call) { json = call.json; }
void from_json(const Json& json, CallConvention& call);

// But for `spare`, which depends on the samples, and `code`, which does on the machine's libraries.
bool have_same_arguments(const CallConvention& a, const CallConvention& b);

}  // namespace burnish
