#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "burnish/burnish.h"
#include "burnish/runtime/framework.h"

namespace burnish {

// Of the model's ONNX export.
Cost cost(std::shared_ptr<const Framework> model, const Data& example, const CostOptions& options,
          const Host& host);

// Of a serialized HLO module proto.
Cost cost_of_hlo(std::string_view proto, const std::string& name, const CostOptions& options);

}  // namespace burnish
