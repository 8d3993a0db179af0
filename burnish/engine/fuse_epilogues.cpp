// A layer takes in what follows it: a residual, an activation, a factor for each channel, and the
// rounding to bytes, in that order.

#include "burnish/engine/fusion.h"
#include "burnish/engine/matching.h"
#include "burnish/engine/ops/maps.h"
#include "burnish/engine/ops/ops.h"

namespace burnish::engine {
namespace {

std::vector<float> times(std::vector<float> factors, float more) {
  for (float& factor : factors) factor *= more;
  return factors;
}

// Walks back from a node, as far as an epilogue goes.
class EpilogueMatch {
 public:
  EpilogueMatch(const Matcher& graph, const Node& last) : graph_(graph), last_(last), at_(&last) {}

  // The node that stands for the last one, if there is a layer to be had.
  std::optional<Node> fused() {
    const bool rounds = take_rounding();
    take_factors();
    const bool bends = take_activation();
    const bool adds = take_residual();
    if (at_ == &last_) return std::nullopt;

    Node node{kFinish, {source_}, {}, {}, last_.name};
    if (at_ && is_layer(*at_) && (!adds || at_->op == kConvolve)) {
      node = *at_;
    } else if (rounds && !bends && !adds && is_of_two_maps(at_, "Mul")) {
      node = {kGate, at_->inputs, {}, {}, at_->name};
    } else if (rounds && !adds && at_ && at_->is("Concat") && at_->inputs.size() <= kMostInputs &&
               at_->get<int64_t>("axis", 0) == -1) {
      node = {kJoin, at_->inputs, {}, {}, at_->name};
    } else if (!read_bytes(node.inputs[0], "") && !rounds && !epilogue_.contains("residual_zero")) {
      return std::nullopt;
    }
    if (adds) {
      node.inputs.resize(node.op == kConvolve ? kConvolveResidual : 1);
      node.inputs.push_back(residual_);
    }
    node.attributes.merge(epilogue_);
    node.outputs = last_.outputs;
    node.domain = kFusedDomain;
    return node;
  }

 private:
  // With no epilogue yet.
  static bool is_layer(const Node& node) {
    const auto ops = {kConvolve, kPool, kMeanOfPixels, kResample};
    return node.domain == kFusedDomain && std::ranges::count(ops, node.op) > 0 &&
           !node.attributes.contains("factors") && !node.attributes.contains("activation") &&
           !node.attributes.contains("out_zero") && !node.has_input(kConvolveResidual);
  }

  bool is(std::string_view op, size_t least_inputs = 1) const {
    return at_ && at_->is(op) && at_->inputs.size() >= least_inputs && at_->outputs.size() == 1;
  }

  bool is_of_two_maps(const Node* node, std::string_view op) const {
    return node && node->is(op) && node->inputs.size() == 2 && node->outputs.size() == 1 &&
           !graph_.constant(node->inputs[0]) && !graph_.constant(node->inputs[1]);
  }

  const Node* private_producer(const std::string& value) const {
    const Node* reader = graph_.sole_reader(value);
    return reader && std::ranges::count(reader->inputs, value) == 1 ? graph_.producer(value)
                                                                    : nullptr;
  }

  bool step_back(size_t input) {
    source_ = at_->inputs[input];
    at_ = private_producer(source_);
    return true;
  }

  // The place of a Mul's other operand, and its constant factors along the last axis.
  std::optional<std::pair<size_t, std::vector<float>>> factors_of(const Node* node) const {
    for (size_t i = 0; node && node->is("Mul") && node->inputs.size() == 2 && i < 2; ++i) {
      const Tensor* own = graph_.constant_of(node->inputs[1 - i], DType::f32);
      if (own && own->rank() == (own->size() > 1 ? 1 : 0)) return std::pair(i, own->to_floats());
    }
    return std::nullopt;
  }

  bool take_rounding() {
    const auto grid = is("QuantizeLinear") ? graph_.grid_of(*at_) : std::nullopt;
    if (!grid) return false;
    epilogue_ = {{"factors", std::vector{1 / grid->scale}}, {"out_zero", grid->zero}};
    return step_back(0);
  }

  void take_factors() {
    const auto own = is("Mul") ? factors_of(at_) : std::nullopt;
    if (!own) return;
    Attribute& factors = epilogue_.try_emplace("factors", std::vector{1.0F}).first->second;
    factors = times(own->second, std::get<std::vector<float>>(factors).front());
    step_back(own->first);
  }

  bool take_activation() {
    if (!at_ || at_->inputs.empty() || at_->outputs.size() != 1) return false;
    const auto bound = [&](size_t input, float none) {
      return at_->has_input(input) ? graph_.scalar(at_->inputs[input]) : none;
    };
    std::string name = at_->op;
    if (is("Relu")) {
      name = "Clip";
      epilogue_["low"] = 0.0F;
    } else if (is("Clip") && bound(1, 0) && bound(2, 0)) {
      epilogue_["low"] = *bound(1, -INFINITY);
      epilogue_["high"] = *bound(2, INFINITY);
    } else if (is("LeakyRelu")) {
      epilogue_["low"] = at_->get<float>("alpha", 0.01F);
    } else if (activation_named(name, *at_) && at_->get<int64_t>("rank", 0) == 0) {
      epilogue_["approximate"] = at_->get<std::string>("approximate", "none");
    } else {
      return false;
    }
    epilogue_["activation"] = name;
    return step_back(0);
  }

  // The later of two convolutions takes the other as its residual.
  bool take_residual() {
    if (!is_of_two_maps(at_, "Add")) return false;
    const auto convolution = [&](size_t input) -> const Node* {
      const Node* node = private_producer(at_->inputs[input]);
      return node && node->op == kConvolve && is_layer(*node) ? node : nullptr;
    };
    const size_t own = std::less<>()(convolution(0), convolution(1)) ? 1 : 0;
    residual_ = at_->inputs[1 - own];
    read_bytes(residual_, "residual_");
    return step_back(own);
  }

  // Turns a value that is dequantized, and perhaps scaled, into its bytes.
  bool read_bytes(std::string& value, const std::string& prefix) {
    const Node* node = graph_.producer(value);
    const auto factors = factors_of(node);
    if (factors) node = graph_.producer(node->inputs[factors->first]);
    const auto grid = node && node->is("DequantizeLinear") ? graph_.grid_of(*node) : std::nullopt;
    if (!grid) return false;
    epilogue_[prefix + "scales"] =
        times(factors ? factors->second : std::vector{1.0F}, grid->scale);
    epilogue_[prefix + "zero"] = grid->zero;
    value = node->inputs[0];
    return true;
  }

  const Matcher& graph_;
  const Node& last_;
  const Node* at_;  // null if the source has other readers too
  std::string source_;
  std::string residual_;
  Attributes epilogue_;
};

}  // namespace

void fuse_epilogues(Model& model) {
  const Matcher graph(model.graph);
  replace_nodes(model.graph, [&](const Node& node) { return EpilogueMatch(graph, node).fused(); });
}

}  // namespace burnish::engine
