#include "burnish/passes/prune/channels.h"

#include <algorithm>

#include "burnish/passes/attention/attention.h"
#include "burnish/passes/fit/regression.h"

namespace burnish {
namespace {

Units stretch(const Units& units, size_t first, size_t count) {
  const auto part = std::span(units).subspan(first, count);
  return {part.begin(), part.end()};
}

}  // namespace

ChannelTracer::ChannelTracer(const Model& model, const GraphIndex& index,
                             const SymbolicShapes& shapes)
    : model_(model), index_(index), shapes_(shapes) {
  for (size_t i = 0; i < model.graph.nodes.size(); ++i) {
    if (trace(i)) continue;
    for (const std::string& value : values_read(model.graph.nodes[i])) hold(value);
  }
  for (const ValueInfo& output : model.graph.outputs) hold(output.name);
}

Unit ChannelTracer::unit_of(Unit channel) { return root(channel) == 0 ? kStays : root(channel); }

Units ChannelTracer::make(size_t count, bool stay) {
  Units units(count);
  for (size_t i = 0; i < count && !stay; ++i) {
    units[i] = static_cast<Unit>(parents_.size());
    parents_.push_back(units[i]);
  }
  return units;
}

Unit ChannelTracer::root(Unit channel) {
  while (parents_[channel] != channel) channel = parents_[channel] = parents_[parents_[channel]];
  return channel;
}

void ChannelTracer::join(const Units& some, const Units& others) {
  for (size_t i = 0; i < some.size(); ++i) {
    const Unit one = root(some[i]);
    const Unit other = root(others.at(i));
    parents_[std::max(one, other)] = std::min(one, other);
  }
}

void ChannelTracer::hold(const std::string& value) {
  if (const auto own = channels_.find(value); own != channels_.end()) hold(own->second.units);
}

bool ChannelTracer::is_fixed(const std::string& value, size_t axis) const {
  return shapes_.at(value)[axis].fixed().has_value();
}

Units ChannelTracer::along(const std::string& value, size_t axis) {
  const auto own = channels_.find(value);
  if (own != channels_.end() && own->second.axis == axis) return own->second.units;
  hold(value);
  return make(static_cast<size_t>(shapes_.at(value)[axis].fixed().value_or(0)), true);
}

void ChannelTracer::add_constant(size_t node, size_t input, size_t axis, const Units& units) {
  if (!index_.constant(model_.graph.nodes[node].inputs[input])) hold(units);
  found.slots.push_back({Slot::Kind::constant, node, units, input, axis});
}

bool ChannelTracer::trace(size_t i) {
  const Node& node = model_.graph.nodes[i];
  if (!node.has_input(0) || node.outputs.size() != 1 || !has_shapes(node, shapes_)) return false;
  if (const auto layer = match_layer(node, index_)) return trace_layer(*layer);
  if (as_attention(node)) return trace_attention(i);
  if (is_elementwise(node)) return trace_elementwise(i);
  if (node.is("Concat")) return trace_concat(node);
  const auto own = channels_.find(node.inputs[0]);
  if (own == channels_.end()) return false;
  const Channels channels = own->second;
  for (const std::string& value : std::span(node.inputs).subspan(1)) hold(value);
  if (node.is("Shape")) return reads_other_sizes(node, channels);
  return is_reshaping(node) ? trace_reshape(i, channels) : trace_one_input(i, channels);
}

bool ChannelTracer::trace_layer(const Layer& layer) {
  const Node& node = model_.graph.nodes[layer.node];
  if (index_.sole_reader(layer.weight) != &node) return false;
  const Regression sizes(model_.graph, layer);
  const size_t rank = shapes_.at(layer.input).size();
  const size_t axis = layer.is_conv ? 1 : rank - 1;
  if (!is_fixed(layer.input, axis)) hold(layer.input);
  const Units inputs = is_fixed(layer.input, axis)
                           ? along(layer.input, axis)
                           : make(sizes.groups() * sizes.width() / sizes.taps(), true);
  const Units outputs = layer.is_depthwise ? inputs : make(sizes.outputs(), false);
  if (layer.is_depthwise) {
    found.slots.push_back(
        {.kind = Slot::Kind::attribute, .node = layer.node, .units = inputs, .name = "group"});
  } else {
    // Every group of a convolution loses the same positions.
    for (const Units* units : {&inputs, &outputs}) {
      const size_t size = units->size() / sizes.groups();
      for (size_t first = size; first < units->size(); first += size) {
        join(stretch(*units, 0, size), stretch(*units, first, size));
      }
    }
    if (sizes.width() > kMostFitColumns) hold(inputs);
    add_constant(layer.node, 1, layer.outputs_first ? 1 : 0,
                 stretch(inputs, 0, inputs.size() / sizes.groups()));
  }
  add_constant(layer.node, 1, layer.outputs_first ? 0 : 1, outputs);
  if (node.has_input(2))
    add_constant(layer.node, 2, shapes_.at(node.inputs[2]).size() - 1, outputs);
  channels_[node.outputs[0]] = {axis, outputs};
  found.layers.push_back(layer);
  found.inputs.push_back(inputs);
  found.outputs.push_back(outputs);
  return true;
}

bool ChannelTracer::trace_elementwise(size_t i) {
  const Node& node = model_.graph.nodes[i];
  const Sizes& shape = shapes_.at(node.outputs[0]);
  std::optional<Channels> result;
  for (const std::string& value : node.inputs) {
    const auto own = channels_.find(value);
    if (own == channels_.end()) continue;
    const size_t axis = own->second.axis + shape.size() - shapes_.at(value).size();
    if (std::ssize(own->second.units) == shape[axis]) result = {axis, own->second.units};
  }
  if (!result) return false;
  const size_t from_end = shape.size() - result->axis;
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    if (!node.has_input(k)) continue;
    const Sizes& own = shapes_.at(node.inputs[k]);
    if (own.size() < from_end || own[own.size() - from_end] == 1) {
      hold(node.inputs[k]);
    } else if (index_.constant(node.inputs[k])) {
      add_constant(i, k, own.size() - from_end, result->units);
    } else if (!own[own.size() - from_end].fixed()) {
      return false;
    } else {
      join(result->units, along(node.inputs[k], own.size() - from_end));
    }
  }
  channels_[node.outputs[0]] = *result;
  return true;
}

bool ChannelTracer::trace_concat(const Node& node) {
  const auto first = std::ranges::find_if(
      node.inputs, [&](const std::string& value) { return channels_.contains(value); });
  if (first == node.inputs.end()) return false;
  Channels result = channels_.at(*first);
  const bool joins_channels = axis_of(node, shapes_.at(*first).size(), 0) == result.axis;
  const auto counts = [&](const std::string& value) { return is_fixed(value, result.axis); };
  if (!std::ranges::all_of(node.inputs, counts)) return false;
  if (joins_channels) result.units.clear();
  for (const std::string& value : node.inputs) {
    const Units units = along(value, result.axis);
    if (joins_channels) {
      result.units.insert(result.units.end(), units.begin(), units.end());
    } else {
      join(result.units, units);
    }
  }
  channels_[node.outputs[0]] = result;
  return true;
}

bool ChannelTracer::trace_attention(size_t i) {
  const Attention attention = as_attention(model_.graph.nodes[i]).value_or(Attention());
  if (!attention.mask.empty() && shapes_.at(attention.mask)[1] != 1) return false;
  if (!is_fixed(attention.query, 2) || !is_fixed(attention.key, 2) || !is_fixed(attention.value, 2))
    return false;
  hold(attention.mask);
  const Units values = along(attention.value, 2);
  for (const Units& units : {along(attention.query, 2), along(attention.key, 2), values}) {
    Units heads(units.size());
    const size_t size = units.size() / static_cast<size_t>(attention.heads);
    for (size_t k = 0; k < units.size(); ++k) heads[k] = values[k / size * attention.value_size];
    join(units, heads);
  }
  found.slots.push_back({.kind = Slot::Kind::attribute,
                         .node = i,
                         .units = values,
                         .name = "heads",
                         .divisor = attention.value_size});
  attentions.emplace_back(i, values);
  channels_[attention.output] = {2, values};
  return true;
}

// The channels keep an axis of their own, or take in axes that follow them.
bool ChannelTracer::trace_reshape(size_t i, const Channels& own) {
  const Node& node = model_.graph.nodes[i];
  const Sizes& from = shapes_.at(node.inputs[0]);
  const Sizes& to = shapes_.at(node.outputs[0]);
  const Size before = product_of(std::span(from).first(own.axis));
  size_t axis = 0;
  while (axis < to.size() && (to[axis] == 1 || product_of(std::span(to).first(axis)) != before))
    ++axis;
  const int64_t length = axis < to.size() ? to[axis].fixed().value_or(0) : 0;
  if (length == 0 || length % std::ssize(own.units) != 0) return false;
  Channels result{axis};
  for (Unit unit : own.units)
    result.units.insert(result.units.end(), length / std::ssize(own.units), unit);
  if (node.is("Reshape")) {
    const Tensor* given = index_.constant(node.inputs[1]);
    Ints target = given ? given->to_ints() : Ints(to.size());
    for (size_t k = 0; k < to.size() && !given; ++k) {
      if (k < axis && (k >= own.axis || to[k] != from[k])) return false;
      if (k > axis) target[k] = to[k] == 1 ? 1 : -1;
    }
    if (std::ranges::count(target, -1) > 1) return false;
    found.slots.push_back({Slot::Kind::size, i, result.units, 1, axis, target});
  }
  channels_[node.outputs[0]] = std::move(result);
  return true;
}

bool ChannelTracer::trace_one_input(size_t i, const Channels& own) {
  const Node& node = model_.graph.nodes[i];
  const size_t rank = shapes_.at(node.inputs[0]).size();
  const Sizes& shape = shapes_.at(node.outputs[0]);
  const auto span = node.is("Slice") ? span_read(node, rank, index_) : std::nullopt;
  const auto across = axes_across(node, rank, index_, model_.opset());
  const auto axis = static_cast<int64_t>(own.axis);
  size_t moved = own.axis;
  if (has_trait(node, trait::pool | trait::per_channel) && own.axis == 1) {
    for (size_t k = 1; k < node.inputs.size(); ++k) add_constant(i, k, 0, own.units);
  } else if (node.is("Transpose")) {
    const Ints perm = perm_of(node, rank);
    moved = static_cast<size_t>(std::ranges::find(perm, axis) - perm.begin());
  } else if (node.is("Gather") && axis_of(node, rank, 0) != own.axis) {
    if (axis_of(node, rank, 0) < own.axis) moved += shape.size() - rank;
  } else if (across && has_trait(node, trait::reduction) &&
             std::ranges::count(*across, axis) == 0) {
    const auto earlier = [&](int64_t reduced) { return reduced < axis; };
    if (!keeps_axes(node)) moved -= static_cast<size_t>(std::ranges::count_if(*across, earlier));
  } else if (node.is("Pad") || (node.is("Resize") && !node.has_input(3))) {
    if (shape[own.axis] != std::ssize(own.units)) return false;
  } else if (!span || span->axis == own.axis) {
    return false;
  }
  channels_[node.outputs[0]] = {moved, own.units};
  return true;
}

bool ChannelTracer::reads_other_sizes(const Node& shape, const Channels& own) const {
  const auto rank = std::ssize(shapes_.at(shape.inputs[0]));
  const auto misses = [&](int64_t start, int64_t end) {
    const auto axis = static_cast<int64_t>(own.axis);
    return axis < (start < 0 ? start + rank : start) || axis >= (end < 0 ? end + rank : end);
  };
  const int64_t start = shape.get<int64_t>("start", 0);
  if (misses(start, shape.get<int64_t>("end", rank))) return true;
  const auto skips_it = [&](const Node* reader) {
    const auto span = span_read(*reader, 1, index_);
    return span && misses(span->start, span->end);
  };
  return start == 0 && std::ssize(shapes_.at(shape.outputs[0])) == 1 &&
         shapes_.at(shape.outputs[0])[0] == rank && !index_.is_output(shape.outputs[0]) &&
         std::ranges::all_of(index_.readers(shape.outputs[0]), skips_it);
}

}  // namespace burnish
