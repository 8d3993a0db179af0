#pragma once

#include <string>
#include <vector>

#include "burnish/generation/options.h"
#include "burnish/runtime/json.h"

// transformers' generation config, as a package's `call` stores it.

namespace burnish {

struct GenerationConfig {
  GenerateOptions options;
  // Settings that the loop does not have, and that are not at a value which changes nothing.
  std::vector<std::string> lacking;
};

// The call's config with these arguments over it. A null argument switches its setting off. Throws
// InputError for a value of the wrong type.
GenerationConfig read_generation_config(const Json& call, const Json& arguments = Json::object());

// The options, with the call's config for those that are empty.
GenerationConfig over_generation_config(const Json& call, GenerateOptions options);

}  // namespace burnish
