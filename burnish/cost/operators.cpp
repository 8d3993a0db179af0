#include "burnish/cost/operators.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "burnish/cost/multiplications.h"
#include "burnish/ir/operators.h"

namespace burnish {
namespace {

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool contains_one_of(std::string_view op, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return op.find(word) != op.npos; });
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_width(std::string_view& text, int& bits) {
  constexpr int kWidest = 64;
  if (take(text, "bf16")) return true;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), bits);
  text.remove_prefix(static_cast<size_t>(end - text.begin()));
  return error == std::errc() && bits > 0 && bits <= kWidest;
}

}  // namespace

bool has_known_domain(const Node& node) {
  return is_among(node.domain, {"", "com.microsoft", "ai.onnx.ml"});
}

bool does_arithmetic(const Node& node) {
  if (node.domain == "xla") {
    if (node.op != "custom-call") {
      return contains_one_of(node.op, {"dot", "convolution", "fft", "cholesky", "solve", "einsum"});
    }
    return !contains_one_of(node.get<std::string>("target", ""),
                            {"Sharding", "sdy.", "shape_assertion", "TopK", "topk", "top_k",
                             "mhlo.erf", "mhlo.tan", "dynamic_reduce_window", "threefry"});
  }
  if (is_product(node)) return true;
  if (node.domain.empty()) return is_one_of(node, {"DFT", "STFT", "Det"});
  if (node.domain == "ai.onnx.ml") return contains_one_of(node.op, {"Linear", "SVM", "Tree"});
  return node.domain != "com.microsoft" ||
         !contains_one_of(node.op, {"Gelu", "Norm", "uantize", "QLinear", "Softmax", "Pool",
                                    "RotaryEmbedding", "BiasAdd", "Dropout", "Padding"});
}

bool has_arithmetic_inside(const Node& node) {
  bool found = false;
  for (const Graph* body : subgraphs(node)) {
    for_each_graph(*body, [&](const Graph& part) {
      found = found || std::ranges::any_of(part.nodes, does_arithmetic);
    });
  }
  return found;
}

bool keeps_width(const Node& node) {
  if (node.domain == "xla") {
    return is_among(node.op, {"convert", "reshape", "transpose", "broadcast", "slice", "copy",
                              "dynamic-slice", "gather", "pad", "reverse"});
  }
  return node.op == "DequantizeLinear" || node.is("Cast") ||
         (has_trait(node, trait::reshape | trait::copy | trait::selects) && !node.is("Concat"));
}

bool reads_only_shapes(const Node& node) {
  return has_trait(node, trait::reads_shape) || node.op == "get-dimension-size";
}

bool is_scale_input(const Node& node, size_t position) {
  if (node.op == "QuantizeLinear" || node.op == "DequantizeLinear") return position > 0;
  if (node.op == "GatherBlockQuantized") return position > 1;
  if (is_one_of(node, {"Resize", "Upsample", "Clip"})) return position > 0;
  return node.op.starts_with("QLinear") && position % 3 != 0;
}

std::optional<WidthMark> find_mark(std::string_view name) {
  constexpr std::string_view kStart = "quant_lhs";
  std::optional<WidthMark> last;
  for (size_t at = 0; (at = name.find(kStart)) != std::string_view::npos;) {
    name.remove_prefix(at + kStart.size());
    WidthMark mark;
    if (!take_width(name, mark.left_bits) || !take(name, "_rhs")) continue;
    if (!take_width(name, mark.right_bits) || !take(name, "_lw")) continue;
    mark.right_is_weight = take(name, "1");
    if (mark.right_is_weight || take(name, "0")) last = mark;
  }
  return last;
}

}  // namespace burnish
