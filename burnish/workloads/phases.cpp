#include "burnish/workloads/phases.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "burnish/base/checked.h"
#include "burnish/base/random.h"
#include "burnish/engine/partition.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

bool is_one_run(const std::vector<Phase>& phases) { return phases.front().name.empty(); }

template <typename Layer>
PhaseCost figures_of(const Phase& phase, const std::vector<Layer>& layers) {
  PhaseCost figures{phase.name, phase.count, phase.shapes, 0, phase.cache_bytes};
  for (const Layer& layer : layers) {
    figures.multiplications += std::llround(layer.multiplications);
    figures.bytes_read += layer.weight_bytes;
  }
  figures.bytes_read -= std::min<uint64_t>(phase.saved_bytes, figures.bytes_read);
  return figures;
}

// The last phase runs the model's own graph. Another graph's layers may have the same names.
std::string name_in_call(const std::string& layer, const Phase& phase,
                         const std::vector<Phase>& phases) {
  return phase.graph == phases.back().graph ? layer : phase.name + "/" + layer;
}

void add_new(const std::vector<std::string>& more, std::vector<std::string>& all) {
  for (const std::string& line : more) {
    if (std::ranges::count(all, line) == 0) all.push_back(line);
  }
}

}  // namespace

std::vector<Phase> as_run_by(const RuntimeTraits& traits, std::vector<Phase> phases) {
  if (!traits.packs_low_bits || is_one_run(phases)) return phases;
  for (Phase& phase : phases)
    phase.saved_bytes = engine::bytes_saved_by_packing(read_onnx(phase.graph));
  return phases;
}

ModelCost cost_of_phases(const std::vector<Phase>& phases,
                         const std::function<ModelCost(const Phase&)>& count) {
  if (is_one_run(phases)) return count(phases.front());
  ModelCost sum;
  std::set<fs::path> weighed;
  for (const Phase& phase : phases) {
    const ModelCost own = count(phase);
    sum.phases.push_back(figures_of(phase, own.layers));
    const bool is_new = weighed.insert(phase.graph).second;
    for (LayerCost layer : own.layers) {
      layer.name = name_in_call(layer.name, phase, phases);
      layer.multiplications *= static_cast<double>(phase.count);
      const auto row = std::ranges::find(sum.layers, layer.name, &LayerCost::name);
      if (is_new || row == sum.layers.end()) {
        sum.layers.push_back(std::move(layer));
      } else {
        row->multiplications += layer.multiplications;
        row->activation_bytes = std::max(row->activation_bytes, layer.activation_bytes);
      }
    }
    add_new(own.uncounted, sum.uncounted);
    add_new(own.notes, sum.notes);
    sum.batch = own.batch;
    sum.multiplications =
        checked_add(sum.multiplications, checked_mul(own.multiplications, phase.count));
    sum.parameters += is_new ? own.parameters : 0;
    sum.weight_bytes += is_new ? own.weight_bytes : 0;
    sum.peak_activation_bytes = std::max(sum.peak_activation_bytes, own.peak_activation_bytes);
  }
  sum.input_shapes = phases.front().shapes;
  std::erase_if(sum.input_shapes, [](const auto& own) { return element_count(own.second) == 0; });
  return sum;
}

ModelProfile profile_of_phases(const std::vector<Phase>& phases,
                               const std::function<ModelProfile(const Phase&)>& measure,
                               std::vector<PhaseCost>& parts) {
  if (is_one_run(phases)) return measure(phases.front());
  ModelProfile sum;
  for (const Phase& phase : phases) {
    const ModelProfile own = measure(phase);
    parts.emplace_back(figures_of(phase, own.layers)).seconds = own.seconds;
    const auto times = static_cast<double>(phase.count);
    for (LayerProfile layer : own.layers) {
      if (!layer.op.empty()) layer.name = name_in_call(layer.name, phase, phases);
      layer.multiplications *= times;
      if (layer.seconds) *layer.seconds *= times;
      const auto row = std::ranges::find_if(sum.layers, [&](const LayerProfile& other) {
        return other.name == layer.name && other.op == layer.op;
      });
      if (row == sum.layers.end()) {
        sum.layers.push_back(std::move(layer));
        continue;
      }
      row->multiplications += layer.multiplications;
      if (layer.seconds > row->seconds) row->kernel = layer.kernel;
      if (layer.seconds) row->seconds = row->seconds.value_or(0) + *layer.seconds;
    }
    add_new(own.uncounted, sum.uncounted);
    sum.seconds += own.seconds * times;
  }
  const auto gathered = std::ranges::stable_partition(
      sum.layers, [](const LayerProfile& layer) { return !layer.op.empty(); });
  std::ranges::stable_sort(gathered, std::greater(), &LayerProfile::seconds);
  return sum;
}

TensorMap feed_of_phase(const Phase& phase, const TensorMap& call) {
  if (phase.name.empty()) return call;
  TensorMap feed;
  Random random(0);
  for (const ValueInfo& input : read_onnx(phase.graph).graph.inputs) {
    const Shape& shape = phase.shapes.at(input.name);
    if (call.contains(input.name) && call.at(input.name).shape() == shape) {
      feed[input.name] = call.at(input.name);
      continue;
    }
    std::vector<float> values(static_cast<size_t>(element_count(shape)), 1);
    if (is_float(input.dtype))
      std::ranges::generate(values, [&] { return static_cast<float>(random.uniform() - 0.5); });
    feed[input.name] = Tensor::of(shape, values).cast(input.dtype);
  }
  return feed;
}

}  // namespace burnish
