// Applies the passes with no gate behind them. Each line of stdin is "KIND FOLDER". The kind is
// "exact", or adds to those passes: "engine" for its int8, a "merge" of tokens, or "all" the
// others. The folder has source.onnx, and perhaps calls named 0.npz, 1.npz and so on. It gets
// NAME.onnx for each version, and source.txt for reading a failed case. The answer is a line of
// JSON with the passes that applied, or an "error".

#include "burnish/base/format.h"
#include "burnish/cost/multiplications.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/ir/validate.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/exact/join_products.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/prune/prune.h"
#include "burnish/passes/quantize/block_weights.h"
#include "burnish/passes/quantize/centre_inputs.h"
#include "burnish/passes/quantize/float16.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/passes/quantize/smooth.h"
#include "burnish/passes/tokens/merge.h"
#include "burnish/passes/tokens/padding.h"
#include "tests/cpp/support/pruning.h"
#include "tests/tools/serve.h"

namespace burnish {
namespace {

std::vector<TensorMap> calls_in(const fs::path& folder) {
  std::vector<TensorMap> calls;
  for (fs::path file; fs::exists(file = folder / strf("{}.npz", calls.size()));)
    calls.push_back(read_arrays(file));
  return calls;
}

class Rewriter {
 public:
  Rewriter(const std::shared_ptr<Runtime>& runtime, fs::path folder)
      : folder_(std::move(folder)),
        calls_(calls_in(folder_)),
        plain_(make_evaluator(runtime, 1, {calls_.size(), [this](size_t i) { return calls_[i]; }})),
        evaluator_(*plain_) {}

  void rewrite(const std::string& kind) {
    Model model = read_onnx(folder_ / "source.onnx");
    write_onnx(model, folder_ / "written.onnx");
    write_file(folder_ / "source.txt", to_text(model));
    Simplified simplified = simplify(model, evaluator_);
    applied = simplified.applied;
    model = std::move(simplified.model);
    save("cleaned", model);
    if (calls_.empty()) return;
    name_products(model.graph);
    const std::optional<Model> packed = follow_axes(model);
    if (kind == "engine") {
      quantize_dynamically("int8 dynamic", model);
      if (packed) quantize_dynamically("int8 packed", *packed);
      quantize_maps(model);
    }
    if (kind == "merge") merge(model);
    if (kind != "all") return;
    prune(model);
    quantize(model);
    quantize_maps(model);
  }

  nlohmann::json applied = nlohmann::json::object();

 private:
  void save(const std::string& name, const Model& model,
            AttentionForm form = AttentionForm::plain) {
    const Model plain = lowered(model, form);
    validate(plain, name);
    write_onnx(plain, folder_ / (name + ".onnx"));
  }

  // Returns the version with packed tokens.
  std::optional<Model> follow_axes(Model& model) {
    if (restructure(model, evaluator_)) save("restructured", model);
    if (Model joined = model; merge_parallel_products(joined) > 0) save("joined", joined);
    if (std::ranges::none_of(model.graph.nodes,
                             [](const Node& node) { return as_attention(node).has_value(); }))
      return std::nullopt;
    save("fused", model, AttentionForm::fused);
    const ValueShapes shapes = observed_shapes(model, evaluator_);
    const auto trimmed = skip_padding(model, shapes, false, evaluator_);
    const auto packed = skip_padding(model, shapes, true, evaluator_);
    if (trimmed) save("unpadded", trimmed->model);
    if (packed) save("packed", packed->model);
    return packed ? std::optional(packed->model) : std::nullopt;
  }

  void quantize_dynamically(const std::string& name, const Model& model) {
    const ValueShapes shapes = product_shapes(lowered(model), evaluator_);
    const std::vector<Layer> layers = find_layers(model.graph, shapes);
    if (layers.empty()) return;
    Quantizer quantizer(model, layers, calibrate(model, layers, shapes, evaluator_, calls_.size()));
    QuantizePlan plan;
    for (size_t i = 0; i < layers.size(); ++i) {
      const bool stays = layers[i].is_conv || !quantizer.is_calibrated(i);
      plan.layers.push_back(stays ? Precision::f32 : Precision::dynamic_int8);
    }
    save(name, quantizer.quantize(plan));
  }

  // The exact method takes the convolutions that suit it.
  void quantize_maps(const Model& source) {
    const std::vector<Layer> found = find_layers(source.graph, {});
    if (std::ranges::none_of(found, &Layer::is_conv)) return;
    const Model model = smooth_outliers(source, found, evaluator_, calls_.size(), true);
    save("smoothed maps", model);
    const ValueShapes shapes = product_shapes(lowered(model), evaluator_);
    const std::vector<Layer> layers = find_layers(model.graph, shapes);
    Quantizer quantizer(model, layers, calibrate(model, layers, shapes, evaluator_, calls_.size()));
    save("int8 maps",
         quantizer.quantize(plan_for(
             quantizer, Precision::dynamic_int8,
             {.fused_maps = true, .forms = std::vector(layers.size(), Int8Form{2, "F(4,3)"})})));
  }

  static QuantizePlan plan_for(const Quantizer& quantizer, Precision products, QuantizePlan plan) {
    plan.ranges = RangeRule::extremes;
    for (size_t i = 0; i < quantizer.layers().size(); ++i) {
      plan.layers.push_back(!quantizer.is_calibrated(i)     ? Precision::f32
                            : quantizer.layers()[i].is_conv ? Precision::static_int8
                                                            : products);
    }
    return plan;
  }

  void merge(const Model& model) {
    const ValueShapes shapes = observed_shapes(model, evaluator_);
    std::map<std::string, double> shares;
    for (const TokenCut& cut : find_token_cuts(model, shapes).cuts) shares[cut.value] = 0.5;
    if (!shares.empty()) save("merged", merge_tokens(model, shapes, shares, false));
  }

  void prune(const Model& model) {
    const Couplings couplings = find_couplings(model, observed_shapes(model, evaluator_));
    const Units removed = every_third_unit(couplings);
    if (removed.empty()) return;
    save("ignoring", ignoring_units(model, couplings, removed));
    save("cut", cut_units(model, couplings, removed));
    save("refitted", prune_units(model, couplings, removed, evaluator_, calls_.size()));
  }

  void quantize(const Model& source) {
    const auto shapes_of = [&](const Model& model) {
      return product_shapes(lowered(model), evaluator_);
    };
    const std::vector<Layer> found = find_layers(source.graph, shapes_of(source));
    if (found.empty()) return;
    save("half", to_half(lowered(source), evaluator_, calls_.size()).model);
    save("centred", centre_inputs(source, evaluator_, calls_.size()));
    save("int8 weights", quantize_blocks(source, 8));
    save("int4 weights", quantize_blocks(source, 4));
    const Model model = smooth_outliers(source, found, evaluator_, calls_.size());
    save("smoothed", model);
    const ValueShapes shapes = shapes_of(model);
    const std::vector<Layer> layers = find_layers(model.graph, shapes);
    Quantizer quantizer(model, layers, calibrate(model, layers, shapes, evaluator_, calls_.size()));
    const auto with = [&](Precision products, QuantizePlan plan) {
      return quantizer.quantize(plan_for(quantizer, products, std::move(plan)));
    };
    save("int8 static", with(Precision::static_int8, {.quantize_outputs = true}));
    save("int8 as convolutions", with(Precision::static_int8, {.as_convolutions = true}));
    save("int8 symmetric", with(Precision::static_int8, {.symmetric = true}));
    save("int8 mixed", with(Precision::dynamic_int8, {.tables = true}));
  }

  fs::path folder_;
  std::vector<TensorMap> calls_;
  std::unique_ptr<Evaluator> plain_;
  LoweringEvaluator evaluator_;
};

nlohmann::json answer_to(const std::string& line, const std::shared_ptr<Runtime>& runtime) {
  const size_t space = line.find(' ');
  Rewriter rewriter(runtime, line.substr(space + 1));
  rewriter.rewrite(line.substr(0, space));
  return rewriter.applied;
}

}  // namespace
}  // namespace burnish

int main() { return burnish::serve_lines("onnxruntime", burnish::answer_to); }
