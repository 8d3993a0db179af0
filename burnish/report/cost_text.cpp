#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/report/cost.h"
#include "burnish/report/figures.h"
#include "burnish/report/phases.h"
#include "burnish/report/printable.h"
#include "burnish/report/table.h"

namespace burnish {
namespace {

constexpr size_t kCostNameWidth = 56;

template <typename Number>
std::string quantity(Number count) {
  return quantity_text(static_cast<double>(count));
}

std::string layer_table(const ModelCost& cost) {
  std::vector<Cells> rows = {
      {"layer", "op", "bits", "mults", "share", "parameters", "weights", "activations"}};
  uint64_t parameters = cost.parameters;
  uint64_t bytes = cost.weight_bytes;
  for (const LayerCost& layer : cost.layers) {
    const double share =
        layer.multiplications / std::max(1.0, static_cast<double>(cost.multiplications));
    rows.push_back({ending(layer.name, kCostNameWidth), layer.op,
                    strf("{}x{}", layer.left_bits, layer.right_bits),
                    quantity(layer.multiplications), share_text(share),
                    layer.parameters > 0 ? quantity(layer.parameters) : "",
                    layer.weight_bytes > 0 ? size_text(layer.weight_bytes) : "",
                    size_text(layer.activation_bytes)});
    parameters -= layer.parameters;
    bytes -= layer.weight_bytes;
  }
  if (bytes > 0) {
    rows.push_back({"(other weights)", "", "", "", "", quantity(parameters), size_text(bytes)});
  }
  rows.push_back({"total", "", "", quantity(cost.multiplications), "", quantity(cost.parameters),
                  size_text(cost.weight_bytes), size_text(cost.peak_activation_bytes)});
  return aligned(rows, "llrrrrrr");
}

void add_totals(const ModelCost& cost, std::vector<Cells>& rows) {
  const BitCost bits = bit_cost(cost);
  const auto with_ratio = [](int64_t value, double ratio) {
    return strf("{} ({:.3g} of bf16)", quantity(value), ratio);
  };
  size_t row = 0;
  for (std::string cell :
       {quantity(cost.multiplications), quantity(cost.parameters), size_text(cost.weight_bytes),
        size_text(cost.peak_activation_bytes),
        with_ratio(bits.compute_cost, bits.compute_cost_ratio_to_bfloat16),
        with_ratio(bits.compute_cost_linear, bits.compute_cost_ratio_to_bfloat16_linear),
        with_ratio(bits.memory_cost, bits.memory_cost_ratio_to_bfloat16)}) {
    rows[row++].push_back(std::move(cell));
  }
}

std::string totals(const CostSubject& subject) {
  std::vector<Cells> rows = {{"multiplications"},     {"parameters"},   {"weights"},
                             {"peak of activations"}, {"compute cost"}, {"linear compute cost"},
                             {"memory cost"}};
  add_totals(subject.cost, rows);
  if (subject.lossless) {
    add_totals(*subject.lossless, rows);
    rows.insert(rows.begin(), {"", subject.variant, "lossless"});
  } else {
    // The table's last row has the first four.
    rows.erase(rows.begin(), rows.begin() + 4);
  }
  return aligned(rows);
}

}  // namespace

std::string cost_text(const CostSubject& subject) {
  const ModelCost& cost = subject.cost;
  std::vector<std::string> inputs;
  for (const auto& [name, shape] : cost.input_shapes) inputs.push_back(name + to_string(shape));
  std::string text =
      printable(strf("{}{}: per sample of {}{}", subject.source,
                     subject.variant.empty() ? "" : strf(", as '{}'", subject.variant),
                     inputs.empty() ? "no input" : join(inputs),
                     cost.batch > 1 ? strf(", a batch of {}", cost.batch) : ""));
  text += strf("\n\n{}\n{}{}", layer_table(cost), phases_text(cost.phases), totals(subject));
  if (!cost.uncounted.empty() || !cost.notes.empty()) text += '\n';
  if (!cost.uncounted.empty())
    text += printable("Not counted: " + join(cost.uncounted, "; ")) + ".\n";
  for (const std::string& note : cost.notes) text += printable(note) + '\n';
  return text;
}

}  // namespace burnish
