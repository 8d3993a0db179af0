#pragma once

#include "burnish/api/source.h"
#include "burnish/burnish.h"
#include "burnish/runtime/framework.h"

namespace burnish {

Package optimize(Source source, const Data& data, const OptimizeOptions& options, const Host& host);

// For a model that the caller holds in memory.
Package optimize(std::shared_ptr<const Framework> model, const Data& data,
                 const OptimizeOptions& options, const Host& host);
Changed prune(std::shared_ptr<const Framework> model, const Data& data, const PruneOptions& options,
              const Host& host);
Changed quantize(std::shared_ptr<const Framework> model, const Data& data,
                 const QuantizeOptions& options, const Host& host);
Bench bench(std::shared_ptr<const Framework> model, const Data& data, const BenchOptions& options,
            const Host& host);
Profile profile(std::shared_ptr<const Framework> model, const Data& data,
                const ProfileOptions& options, const Host& host);
// Of its ONNX export.
Cost cost(std::shared_ptr<const Framework> model, const Data& example, const CostOptions& options,
          const Host& host);
// Of a serialized HLO module proto.
Cost cost_of_hlo(std::string_view proto, const std::string& name, const CostOptions& options);

}  // namespace burnish
