#include "burnish/measure/profile.h"

#include <algorithm>

#include "burnish/cost/cost.h"
#include "burnish/cost/multiplications.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/bounds.h"
#include "burnish/measure/tracing.h"

namespace burnish {
namespace {

constexpr double kLeastCalls = 3;
constexpr double kMostProfiledCalls = 100;
// A runtime keeps a record of each node in each call.
constexpr double kMostEvents = 50'000;
constexpr size_t kBursts = 3;

// Completes the inferred types with the products' sizes in one real call. Inference cannot tell
// those that depend on the inputs' values, as in a model that skips its padding.
class ObservedSizes final : public Evaluator {
 public:
  ObservedSizes(Evaluator& inner, const Model& model, TensorMap inputs)
      : inner_(inner), inputs_(std::move(inputs)), shapes_(product_shapes(model, *this)) {}

  Types infer(const Model& model) override {
    Types types = inner_.infer(model);
    for (auto& [name, type] : types) {
      if (shapes_.contains(name) && !fixed_shape(type)) type.shape = fixed_dims(shapes_.at(name));
    }
    return types;
  }
  TensorMap compute(const Model& model) override { return inner_.compute(model); }
  Runner open(const Model& model) override { return inner_.open(model); }
  size_t call_count() const override { return 1; }
  TensorMap call(size_t /*index*/) override { return inputs_; }

 private:
  Evaluator& inner_;
  TensorMap inputs_;
  ValueShapes shapes_;
};

ModelCost cost_of_call(const Model& model, const ProfiledCall& call, Evaluator& evaluator) {
  const auto shapes = shapes_of(call.inputs);
  ModelCost cost = cost_of(model, shapes, evaluator, call.batch);
  if (cost.uncounted.empty()) return cost;
  ObservedSizes observed(evaluator, model, call.inputs);
  return cost_of(model, shapes, observed, call.batch);
}

// An OpenVINO kernel's type is its operator, then its implementation.
std::string operator_of(const Kernel& kernel) {
  return kernel.type.substr(0, kernel.type.find(' '));
}

std::vector<LayerProfile> gathered(const std::vector<const Kernel*>& kernels) {
  std::map<std::string, std::vector<const Kernel*>> by_operator;
  for (const Kernel* kernel : kernels) {
    if (kernel->seconds > 0) by_operator[operator_of(*kernel)].push_back(kernel);
  }
  std::vector<LayerProfile> rows;
  for (const auto& [op, members] : by_operator) {
    const Kernel* slowest = std::ranges::max(members, {}, &Kernel::seconds);
    double seconds = 0;
    for (const Kernel* member : members) seconds += member->seconds;
    rows.push_back({.name = op, .kernel = slowest->type, .seconds = seconds});
  }
  std::ranges::stable_sort(rows, std::greater(), &LayerProfile::seconds);
  return rows;
}

// Returns the seconds of a call, and how many calls fit the time.
std::pair<double, size_t> time_call(Runtime& runtime, const fs::path& file,
                                    const Settings& settings, const ProfiledCall& call) {
  const auto session = runtime.prepare(file, settings);
  session->stage({call.inputs});
  const auto calls = static_cast<size_t>(
      std::clamp(call.seconds / session->time(0, 1), kLeastCalls, kMostProfiledCalls));
  std::vector<double> laps(kBursts);
  for (double& lap : laps) lap = session->time(0, calls / kBursts);
  return {median_with_interval(laps).value, calls};
}

}  // namespace

double ModelProfile::multiplications() const {
  double sum = 0;
  for (const LayerProfile& layer : layers) sum += layer.multiplications;
  return sum;
}

std::optional<double> ModelProfile::ceiling_seconds() const {
  double sum = 0;
  for (const LayerProfile& layer : layers) {
    if (layer.multiplications == 0) continue;
    if (!ceilings.contains(layer.arithmetic)) return std::nullopt;
    sum += layer.multiplications / ceilings.at(layer.arithmetic);
  }
  return sum > 0 ? std::optional(sum) : std::nullopt;
}

ModelProfile profile_model(Runtime& runtime, const fs::path& file, const Settings& settings,
                           const ProfiledCall& call, Evaluator& evaluator) {
  const Model model = read_onnx(file);
  const ModelCost cost = cost_of_call(model, call, evaluator);
  std::vector<std::string> names;
  names.reserve(cost.layers.size());
  for (const LayerCost& layer : cost.layers) names.push_back(layer.name);

  const auto [seconds, calls] = time_call(runtime, file, settings, call);
  const auto affordable = static_cast<size_t>(
      std::max(kLeastCalls, kMostEvents / static_cast<double>(model.graph.nodes.size() + 1)));
  const Tracer tracer(model, names);
  ScratchFolder scratch;
  std::vector<Kernel> kernels =
      runtime.kernels(write_onnx(tracer.marked(), scratch.new_path(".onnx")).front(), settings,
                      call.inputs, std::min(calls, affordable));
  double sum = 0;
  for (const Kernel& kernel : kernels) sum += kernel.seconds;
  for (Kernel& kernel : kernels) kernel.seconds *= sum > 0 ? seconds / sum : 0;

  const Trace trace = tracer.trace(kernels);
  ModelProfile profile{.seconds = seconds, .uncounted = cost.uncounted};
  for (size_t i = 0; i < cost.layers.size(); ++i) {
    const LayerCost& layer = cost.layers[i];
    LayerProfile row{.name = layer.name,
                     .op = layer.op,
                     .multiplications = layer.multiplications * static_cast<double>(call.batch),
                     .left_bits = layer.left_bits,
                     .right_bits = layer.right_bits,
                     .weight_bytes = layer.weight_bytes,
                     .arithmetic = settings.precision};
    for (const Kernel* kernel : trace.by_layer[i]) {
      if (row.kernel.empty()) row.kernel = kernel->type;
      // A runtime times a Scan as a whole, and does not tell the kernel inside.
      if (kernel->integer || layer.op == "DynamicQuantizeLSTM") row.arithmetic = "int8";
      row.seconds = row.seconds.value_or(0) + kernel->seconds;
    }
    profile.layers.push_back(std::move(row));
  }
  std::ranges::move(gathered(trace.others), std::back_inserter(profile.layers));
  return profile;
}

void add_ceilings(ModelProfile& profile, Ceilings& ceilings) {
  for (const LayerProfile& layer : profile.layers) {
    if (layer.multiplications == 0) continue;
    if (const auto rate = ceilings.rate(layer.arithmetic))
      profile.ceilings[layer.arithmetic] = *rate;
  }
}

}  // namespace burnish
