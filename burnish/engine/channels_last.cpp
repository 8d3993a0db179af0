// A value may have a twin, which holds the same numbers with the channels last. A node is written
// again on its operands' twins. Its own output then comes from a Transpose, which is dropped unless
// something still reads it.

#include <map>
#include <numeric>

#include "burnish/engine/convolutions.h"
#include "burnish/engine/fusion.h"
#include "burnish/engine/ops/maps.h"
#include "burnish/ir/operators.h"

namespace burnish::engine {
namespace {

Ints channels_last_order(size_t rank) {
  Ints order(rank);
  std::iota(order.begin() + 1, order.end(), 2);
  order.back() = 1;
  return order;
}

Ints channels_second_order(size_t rank) {
  Ints order(rank);
  std::iota(order.begin() + 1, order.end(), 0);
  order[1] = static_cast<int64_t>(rank) - 1;
  return order;
}

struct Twin {
  std::string name;
  size_t rank = 0;
  // It comes from a convolution or feeds one. Any other is only on offer, beside the value's node.
  bool is_used = false;
  bool is_float = false;
};

class ChannelsLast {
 public:
  ChannelsLast(Model& model, ValueTypes& types)
      : model_(model), types_(types), old_(model.graph), graph_(old_), build_(model) {}

  // Returns the twins.
  std::map<std::string, Twin> run() && {
    model_.graph.nodes.clear();
    for (const Node& node : old_.nodes) {
      const bool is_sound = node.domain.empty() && node.has_input(0) && !node.outputs.empty() &&
                            std::ranges::count(node.outputs, "") == 0;
      if (!is_sound || !turn(node)) build_.append(node);
    }
    remove_unused(model_.graph);
    return std::move(twins_);
  }

 private:
  // Returns whether it has written the node's outputs.
  bool turn(const Node& node) {
    if (node.is("Conv") || node.is("ConvTranspose")) return turn_convolution(node);
    if (is_elementwise(node) || node.is("Concat") || node.op.ends_with("uantizeLinear"))
      return turn_operands(node);
    const auto found = twins_.find(node.inputs[0]);
    if (found == twins_.end() || !found->second.is_used) return offer_twin(node);
    const Twin twin = found->second;
    if (node.is("Transpose")) return turn_transpose(node, twin);
    if (node.is("Shape")) return turn_shape(node, twin);
    if (node.is("BatchNormalization")) return turn_batch_norm(node, twin);
    if (auto layer = twin.is_float ? layer_for(node, twin) : std::nullopt) {
      write(std::move(*layer), twin);
      return true;
    }
    return turn_axes(node, twin);
  }

  // The node reads twins, and makes its outputs' twins, which are like that one.
  void write(Node node, Twin like) {
    const std::vector<std::string> outputs = node.outputs;
    for (std::string& output : node.outputs) output = build_.fresh(output);
    // The node itself stays too, and names must differ.
    if (!like.is_used) node.name.clear();
    build_.append(node);
    for (size_t i = 0; i < outputs.size(); ++i) {
      like.name = node.outputs[i];
      twins_[outputs[i]] = like;
      if (!like.is_used) continue;
      build_.node("Transpose", {like.name}, {{"perm", channels_second_order(like.rank)}},
                  outputs[i]);
    }
  }

  bool engine_takes(const Node& node, DType input) const {
    const TensorMap& constants = model_.graph.constants;
    const auto constant_of = [&](const std::string& value) {
      return constants.contains(value) ? &constants.at(value) : nullptr;
    };
    const auto type_of = [&](const std::string& value) {
      if (const Tensor* constant = constant_of(value)) return constant->dtype();
      return value == node.inputs[0] ? input : DType::i64;
    };
    return prepare_node(node, {model_.opset(), type_of, constant_of}).has_value();
  }

  bool turn_convolution(const Node& node) {
    auto own = convolution_for(node, graph_, build_);
    if (!own || !engine_takes(own->node, own->input_type)) return false;
    std::string& input = own->node.inputs[0];
    types_[input] = own->input_type;
    Twin& twin = twins_[input];
    if (twin.rank != own->rank)
      twin = {build_.transpose(input, channels_last_order(own->rank)), own->rank};
    twin.is_used = true;
    twin.is_float = own->input_type == DType::f32;
    input = twin.name;
    if (own->block > 0) {
      own->node.outputs[0] = build_.fresh(node.outputs[0]);
      build_.append(own->node);
      own->node = {kUnfoldPixels, own->node.outputs, node.outputs, {{"blocksize", own->block}}, "",
                   kFusedDomain};
    }
    write(own->node, {"", own->rank, true, true});
    return true;
  }

  // For a constant that is broadcast over a map. Axes of size 1 in front are dropped.
  std::optional<std::string> turned_constant(const std::string& value, size_t rank) {
    const Tensor* tensor = graph_.constant(value);
    if (!tensor || tensor->rank() > rank) return std::nullopt;
    if (tensor->rank() == 0) return value;
    if (tensor->size() == 1) return build_.constant(value, tensor->reshaped({}));
    Shape shape = tensor->shape();
    shape.insert(shape.begin(), rank - shape.size(), 1);
    if (std::cmp_equal(tensor->size(), shape[1]))
      return build_.constant(value, tensor->reshaped({shape[1]}));
    return build_.transpose(build_.constant(value, tensor->reshaped(shape)),
                            channels_last_order(rank));
  }

  bool turn_operands(Node node) {
    const bool rounds = node.op.ends_with("uantizeLinear");
    if (rounds && !graph_.grid_of(node)) return false;
    const auto operands = std::span(node.inputs).first(rounds ? 1 : node.inputs.size());
    Twin result;
    for (const std::string& operand : operands) {
      const auto found = twins_.find(operand);
      if (found == twins_.end()) continue;
      if (result.rank > 0 && result.rank != found->second.rank) return false;
      result = {"", found->second.rank, result.is_used || found->second.is_used,
                result.is_float || found->second.is_float};
    }
    if (result.rank == 0 || (node.is("Concat") && !turn_axis(node, result.rank, 0))) return false;
    for (std::string& operand : operands) {
      if (operand.empty()) continue;
      const auto turned = twins_.contains(operand) ? twins_.at(operand).name
                          : node.is("Concat")      ? std::nullopt
                                                   : turned_constant(operand, result.rank);
      if (!turned) return false;
      operand = *turned;
    }
    if (rounds || node.is("Cast") || has_trait(node, trait::gives_bool))
      result.is_float = node.is("DequantizeLinear");
    write(std::move(node), result);
    return result.is_used;
  }

  // The node stays as it is.
  bool offer_twin(const Node& node) {
    const Ints order = node.get<Ints>("perm", {});
    const size_t rank = node.is("Transpose") ? order.size()
                        : node.is("Reshape") && node.has_input(1)
                            ? graph_.integers(node.inputs[1]).size()
                            : 0;
    if (rank < 3 || rank > 4) return false;
    build_.append(node);
    twins_[node.outputs[0]] = {order == channels_second_order(rank)
                                   ? node.inputs[0]
                                   : build_.transpose(node.outputs[0], channels_last_order(rank)),
                               rank};
    return true;
  }

  // The axes' places in a twin.
  static std::optional<Ints> turned_axes(Ints axes, size_t rank) {
    for (int64_t& axis : axes) {
      const auto own = normalized_axis(axis, rank);
      if (!own) return std::nullopt;
      axis = channels_second_order(rank)[*own];
    }
    return axes.empty() ? std::nullopt : std::optional(axes);
  }

  static bool turn_axis(Node& node, size_t rank, int64_t fallback) {
    const auto axes = turned_axes({node.get<int64_t>("axis", fallback)}, rank);
    if (axes) node.attributes["axis"] = axes->front() - static_cast<int64_t>(rank);
    return axes.has_value();
  }

  bool turn_transpose(const Node& node, const Twin& twin) {
    const auto order = turned_axes(node.get<Ints>("perm", {}), twin.rank);
    if (!order || order->size() != twin.rank) return false;
    build_.node("Transpose", {twin.name}, {{"perm", *order}}, node.outputs[0]);
    return true;
  }

  bool turn_shape(const Node& node, const Twin& twin) {
    const auto rank = static_cast<int64_t>(twin.rank);
    const Ints order = channels_second_order(twin.rank);
    const auto place = [&](const char* attribute, int64_t fallback) {
      const auto given = node.get<int64_t>(attribute, fallback);
      return order.begin() + std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
    };
    const Ints axes(place("start", 0), std::max(place("start", 0), place("end", rank)));
    build_.node("Gather", {build_.node("Shape", {twin.name}), build_.ints(axes)}, {},
                node.outputs[0]);
    return true;
  }

  // As a product and a sum.
  bool turn_batch_norm(const Node& node, const Twin& twin) {
    if (!twin.is_float || !engine_takes(node, DType::f32)) return false;
    const auto own = [&](size_t input) { return graph_.constant(node.inputs[input])->to_floats(); };
    std::vector<float> gains = own(1);
    const std::vector<float> variances = own(4);
    for (size_t i = 0; i < gains.size(); ++i)
      gains[i] /= std::sqrt(variances[i] + node.get<float>("epsilon", 1e-5F));
    const std::string scaled =
        build_.node("Mul", {build_.node("Sub", {twin.name, node.inputs[3]}),
                            build_.constant("gains", Tensor::of({std::ssize(gains)}, gains))});
    write({"Add", {scaled, node.inputs[2]}, node.outputs, {}, node.name}, twin);
    return true;
  }

  Ints reduced_axes(const Node& node) const {
    return node.has_input(1) ? graph_.integers(node.inputs[1]) : node.get<Ints>("axes", {});
  }

  bool averages_pixels(const Node& node, size_t rank) const {
    auto axes = node.is("ReduceMean") ? turned_axes(reduced_axes(node), rank) : std::nullopt;
    if (axes) std::ranges::sort(*axes);
    return node.is("GlobalAveragePool") || axes == (rank == 4 ? Ints{1, 2} : Ints{1});
  }

  std::optional<Node> layer_for(const Node& node, const Twin& twin) {
    Node layer{"", {twin.name}, node.outputs, node.attributes, node.name, kFusedDomain};
    if (node.is("MaxPool") || node.is("AveragePool")) {
      layer.op = kPool;
      layer.attributes["averages"] = int64_t{node.is("AveragePool")};
    } else if (averages_pixels(node, twin.rank) && node.get<int64_t>("keepdims", 1) != 0) {
      layer.op = kMeanOfPixels;
      layer.attributes.clear();
    } else if (node.is("DepthToSpace")) {
      layer.op = kUnfoldPixels;
    } else if (node.is("Resize") && node.has_input(3)) {
      layer.op = kResample;
      layer.inputs.push_back(node.inputs[3]);
    } else if (node.is("Resize") && node.has_input(2) && graph_.constant(node.inputs[2])) {
      layer.op = kResample;
      layer.attributes["scales"] = graph_.constant(node.inputs[2])->to_floats();
    }
    return engine_takes(layer, DType::f32) ? std::optional(layer) : std::nullopt;
  }

  // Operators that name the axes that they work along.
  bool turn_axes(Node node, const Twin& twin) {
    const size_t rank = twin.rank;
    const auto turn_input = [&](size_t input) {
      const auto axes =
          turned_axes(node.has_input(input) ? graph_.integers(node.inputs[input]) : Ints(), rank);
      if (axes) node.inputs[input] = build_.ints(*axes);
      return axes.has_value();
    };
    node.inputs[0] = twin.name;
    if (twin.is_float && averages_pixels(node, rank)) {
      const std::string means = build_.fresh(node.outputs[0]);
      build_.append({kMeanOfPixels, {twin.name}, {means}, {}, node.name, kFusedDomain});
      build_.node("Flatten", {means}, {}, node.outputs[0]);
      return true;
    }
    if (node.is("Pad") && node.inputs.size() <= 3 && node.has_input(1)) {
      if (node.get<std::string>("mode", "constant") != "constant") return false;
      Ints order = channels_last_order(rank);
      for (size_t i = 0; i < rank; ++i) order.push_back(order[i] + static_cast<int64_t>(rank));
      node.inputs[1] = build_.node("Gather", {node.inputs[1], build_.ints(order)});
    } else if (has_trait(node, trait::reduction) && node.get<int64_t>("keepdims", 1) != 0) {
      const auto listed = turned_axes(node.get<Ints>("axes", {}), rank);
      if (listed) node.attributes["axes"] = *listed;
      if (!listed && !turn_input(1)) return false;
    } else if (!(node.is("Slice") && turn_input(3)) &&
               !(node.is("Split") && turn_axis(node, rank, 0))) {
      return false;
    }
    write(std::move(node), twin);
    return true;
  }

  Model& model_;
  ValueTypes& types_;
  const Graph old_;
  const Matcher graph_;
  Builder build_;
  std::map<std::string, Twin> twins_;
};

}  // namespace

std::unordered_map<std::string, std::string> turn_channels_last(Model& model, ValueTypes& types) {
  std::unordered_map<std::string, std::string> origins;
  bool convolves = false;
  for (const Node& node : model.graph.nodes) {
    for (const std::string& output : node.outputs) origins[output] = output;
    convolves |= node.is("Conv") || node.is("ConvTranspose");
  }
  if (!convolves || !knows_opset(model.opset())) return origins;
  for (const auto& [value, twin] : ChannelsLast(model, types).run()) {
    if (origins.contains(value)) origins.try_emplace(twin.name, value);
  }
  return origins;
}

}  // namespace burnish::engine
