#include "burnish/passes/quantize/shortlist.h"

#include "burnish/passes/analysis/operands.h"

namespace burnish {

void add_shortlist(Model& model, const Graph& floats, const Layer& layer, const Int8Weights& rows,
                   int64_t listed) {
  Builder build(model);
  const std::string rough = making(model.graph, layer.sum)->outputs[0] = build.fresh("rough");
  const std::string places = build.fresh("listed");
  build.append({"TopK", {rough, build.ints({listed})}, {build.fresh("likeliest"), places}});
  const auto look_up = [&](const char* hint, Tensor table) {
    return build.node("Gather", {build.constant(hint, std::move(table)), places});
  };
  const Shape words = {std::ssize(rows.scales)};
  const std::string weights = build.cast(
      look_up("rows", layer.outputs_first ? rows.values : transposed(rows.values)), DType::f32);
  const std::string sums = build.matmul(build.fresh(added_layer(layer.name, "shortlist")), weights,
                                        build.along("Unsqueeze", layer.input, {-1}));
  const std::string scaled = build.node("Mul", {build.along("Squeeze", sums, {-1}),
                                                look_up("scales", Tensor::of(words, rows.scales))});
  const Tensor bias = layer.bias.empty() ? Tensor::of(words, std::vector<float>(rows.scales.size()))
                                         : floats.constants.at(layer.bias).reshaped(words);
  build.node("ScatterElements", {rough, places, build.node("Add", {scaled, look_up("bias", bias)})},
             {{"axis", int64_t{-1}}}, layer.sum);
  build.finish();
}

}  // namespace burnish
