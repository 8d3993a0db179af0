#include "burnish/report/cost.h"
#include "burnish/report/fields.h"
#include "burnish/report/phases.h"

namespace burnish {
namespace {

constexpr int kCostSchema = 1;

Json layer_json(const LayerCost& layer) {
  Json json = {{"name", layer.name},
               {"op", layer.op},
               {"multiplications", static_cast<int64_t>(layer.multiplications)},
               {"parameters", layer.parameters},
               {"left_bits", layer.left_bits},
               {"right_bits", layer.right_bits},
               {"right_is_weight", layer.right_is_weight},
               {"weight_bytes", layer.weight_bytes},
               {"activation_bytes", layer.activation_bytes}};
  json.update(bit_cost_json(bit_cost(layer)));
  return json;
}

Json model_json(const ModelCost& cost) {
  Json json = bit_cost_json(bit_cost(cost));
  json["multiplications"] = cost.multiplications;
  json["parameters"] = cost.parameters;
  json["weight_bytes"] = cost.weight_bytes;
  json["peak_activation_bytes"] = cost.peak_activation_bytes;
  json["batch"] = cost.batch;
  json["shapes"] = cost.input_shapes;
  json["uncounted"] = cost.uncounted;
  json["notes"] = cost.notes;
  json["phases"] = phases_json(cost.phases);
  json["layers"] = Json::array();
  for (const LayerCost& layer : cost.layers) json["layers"].push_back(layer_json(layer));
  return json;
}

}  // namespace

Json bit_cost_json(const BitCost& cost) {
  return {{"compute_cost", cost.compute_cost},
          {"compute_cost_ratio_to_bfloat16", cost.compute_cost_ratio_to_bfloat16},
          {"compute_cost_linear", cost.compute_cost_linear},
          {"compute_cost_ratio_to_bfloat16_linear", cost.compute_cost_ratio_to_bfloat16_linear},
          {"memory_cost", cost.memory_cost},
          {"memory_cost_ratio_to_bfloat16", cost.memory_cost_ratio_to_bfloat16}};
}

Json cost_json(const CostSubject& subject) {
  Json json = {
      {"schema", kCostSchema}, {"source", subject.source}, {"variant", or_null(subject.variant)}};
  json.update(model_json(subject.cost));
  json["lossless"] = subject.lossless ? model_json(*subject.lossless) : Json();
  return json;
}

}  // namespace burnish
