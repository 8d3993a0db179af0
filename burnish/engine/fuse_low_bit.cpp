#include <bit>
#include <map>

#include "burnish/engine/fusion.h"
#include "burnish/engine/matching.h"
#include "burnish/engine/ops/operator.h"

namespace burnish::engine {
namespace {

bool is_hadamard(const Tensor* matrix) {
  if (!matrix || matrix->rank() != 2 || matrix->shape()[0] != matrix->shape()[1]) return false;
  const auto side = static_cast<size_t>(matrix->shape()[0]);
  if (side < 16 || !std::has_single_bit(side)) return false;
  const std::vector<float> values = matrix->to_floats();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != (std::popcount(i / side & i % side) % 2 == 0 ? 1.0F : -1.0F)) return false;
  }
  return true;
}

class LowBitFusion {
 public:
  explicit LowBitFusion(const Graph& graph) : graph_(graph) {}

  std::optional<Node> fuse(const Node& last) {
    if (last.outputs.size() != 1) return std::nullopt;
    return last.is("Reshape") ? rotation_making(last.outputs[0])
                              : shortlist_making(last.outputs[0]);
  }

 private:
  std::optional<Node> rotation_making(const std::string& value) {
    const Node* back = graph_.made_by(value, "Reshape", 2);
    const Node* product = back ? graph_.made_by(back->inputs[0], "Gemm", 2) : nullptr;
    const Node* cut = product ? graph_.made_by(product->inputs[0], "Reshape", 2) : nullptr;
    const Node* shape = cut ? graph_.made_by(back->inputs[1], "Shape", 1) : nullptr;
    if (!shape || shape->inputs[0] != cut->inputs[0] || !shape->attributes.empty() ||
        product->attributes.size() != product->attributes.count("alpha")) {
      return std::nullopt;
    }
    const Tensor* matrix = graph_.constant_of(product->inputs[1], DType::f32);
    const auto [known, is_new] = hadamards_.try_emplace(matrix);
    if (is_new) known->second = is_hadamard(matrix);
    if (!known->second || graph_.integers(cut->inputs[1]) != Shape{-1, matrix->shape()[0]})
      return std::nullopt;
    return Node{
        "Rotate",      {cut->inputs[0]},
        {value},       {{"block", matrix->shape()[0]}, {"factor", product->get<float>("alpha", 1)}},
        product->name, kFusedDomain};
  }

  // The constant whose rows at those places the value is, or nothing.
  std::string looked_up(const std::string& value, const std::string& places, DType dtype) const {
    const Node* node = graph_.made_by(value, "Gather", 2);
    return node && node->inputs[1] == places && node->get<int64_t>("axis", 0) == 0 &&
                   graph_.constant_of(node->inputs[0], dtype)
               ? node->inputs[0]
               : "";
  }

  // What gains or loses a last axis, or nothing.
  std::string along_last(const std::string& value, std::string_view op) const {
    const Node* node = graph_.made_by(value, op, 2);
    return node && graph_.integers(node->inputs[1]) == Shape{-1} ? node->inputs[0] : "";
  }

  std::optional<Node> shortlist_making(const std::string& value) const {
    const Node* scatter = graph_.made_by(value, "ScatterElements", 3);
    if (!scatter || scatter->attributes.size() != 1 || scatter->get<int64_t>("axis", 0) != -1)
      return std::nullopt;
    const std::string& places = scatter->inputs[1];
    const Node* top = graph_.producer(places);
    if (!top || !top->is("TopK") || !top->attributes.empty() || top->inputs.size() != 2 ||
        top->outputs.size() != 2 || top->outputs[1] != places ||
        top->inputs[0] != scatter->inputs[0]) {
      return std::nullopt;
    }
    const Node* sum = graph_.made_by(scatter->inputs[2], "Add", 2);
    const Node* scaled = sum ? graph_.made_by(sum->inputs[0], "Mul", 2) : nullptr;
    const Node* product =
        scaled ? graph_.made_by(along_last(scaled->inputs[0], "Squeeze"), "MatMul", 2) : nullptr;
    const Node* cast = product ? graph_.made_by(product->inputs[0], "Cast", 1) : nullptr;
    const Shape listed = graph_.integers(top->inputs[1]);
    if (!cast || listed.size() != 1) return std::nullopt;
    Node fused{"Shortlist",
               {scatter->inputs[0], along_last(product->inputs[1], "Unsqueeze"),
                looked_up(cast->inputs[0], places, DType::i8),
                looked_up(scaled->inputs[1], places, DType::f32),
                looked_up(sum->inputs[1], places, DType::f32)},
               {value},
               {{"listed", listed[0]}},
               product->name,
               kFusedDomain};
    return std::ranges::count(fused.inputs, "") == 0 ? std::optional(fused) : std::nullopt;
  }

  Matcher graph_;
  std::map<const Tensor*, bool> hadamards_;
};

}  // namespace

void fuse_rotations_and_shortlists(Model& model) {
  LowBitFusion fusion(model.graph);
  replace_nodes(model.graph, [&](const Node& node) { return fusion.fuse(node); });
}

}  // namespace burnish::engine
