#include "burnish/passes/exact/hoist_slices.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/attention/attention.h"

namespace burnish {
namespace {

// For each input of a node, the axis along which it is cut; nothing if it is read whole.
using Cuts = std::vector<std::optional<size_t>>;

bool is_product(const Node& node) {
  return node.is("MatMul") || node.is("Gemm") || as_attention(node);
}

class SlicePush {
 public:
  SlicePush(const Model& model, const ValueShapes& shapes)
      : model_(model), index_(model.graph), shapes_(symbolic_shapes(model, shapes)) {}

  int run(Model& result) {
    for (const ValueInfo& output : model_.graph.outputs) demand(output.name, std::nullopt);
    for (size_t i = model_.graph.nodes.size(); i-- > 0;) visit(i);
    const auto products = std::ranges::count_if(
        narrowed_, [&](const auto& entry) { return is_product(model_.graph.nodes[entry.first]); });
    if (products > 0) write(result);
    return static_cast<int>(products);
  }

 private:
  void demand(const std::string& value, const std::optional<Span>& span) {
    const auto [entry, is_new] = demands_.try_emplace(value, span);
    if (!is_new && entry->second != span) entry->second = std::nullopt;
  }

  // For an input that broadcasts. The first and the last position are right whether it has one
  // position or all; for other spans that must be known.
  bool cut_broadcast(const Node& node, size_t input, size_t from_end, const Span& span,
                     Cuts& cuts) {
    if (!node.has_input(input)) return true;
    const Sizes& shape = shapes_.at(node.inputs[input]);
    if (shape.size() < from_end) return true;
    const size_t axis = shape.size() - from_end;
    if (shape[axis] == 1) return true;
    const bool has_all = shape[axis] == shapes_.at(node.outputs[0])[span.axis];
    if (!has_all && !span.is_first() && !span.is_last()) return false;
    cuts[input] = axis;
    return true;
  }

  std::optional<Cuts> cuts_for(const Node& node, const Span& span) {
    if (!node.has_input(0) || !has_shapes(node, shapes_)) return std::nullopt;
    const size_t rank = shapes_.at(node.outputs[0]).size();
    const size_t from_end = rank - span.axis;
    Cuts cuts(node.inputs.size());
    const auto broadcast_from = [&](size_t first) -> std::optional<Cuts> {
      for (size_t i = first; i < cuts.size(); ++i) {
        if (!cut_broadcast(node, i, from_end, span, cuts)) return std::nullopt;
      }
      return cuts;
    };
    const auto rank_of = [&](size_t i) { return shapes_.at(node.inputs[i]).size(); };
    const auto varies = [&](const std::string& value) {
      const Tensor* constant = index_.constant(value);
      return !value.empty() && !(constant && constant->size() == 1);
    };

    if (is_elementwise(node) && varies(node.inputs[0]) && rank_of(0) == rank &&
        std::ranges::count_if(node.inputs, varies) == 1) {
      cuts[0] = span.axis;
      return cuts;
    }
    if (is_elementwise(node)) return broadcast_from(0);
    if (node.is("MatMul") && rank_of(0) >= 2 && rank_of(1) >= 2) {
      if (from_end > 2) return broadcast_from(0);
      cuts[2 - from_end] = rank_of(2 - from_end) - from_end;
      return cuts;
    }
    if (node.is("Gemm")) {
      const bool turned = node.get<int64_t>(span.axis == 0 ? "transA" : "transB", 0) != 0;
      cuts[span.axis] = turned ? 1 - span.axis : span.axis;
      return broadcast_from(2);
    }
    if (as_attention(node) && span.axis == 1) {
      return cut_broadcast(node, 0, from_end, span, cuts) ? broadcast_from(3) : std::nullopt;
    }
    if (node.is("Transpose")) {
      cuts[0] = perm_of(node, rank)[span.axis];
      return cuts;
    }
    const auto across = axes_across(node, rank_of(0), index_, model_.opset());
    if (!across || !keeps_axes(node) || std::ranges::count(*across, span.axis) > 0) {
      return std::nullopt;
    }
    cuts[0] = span.axis;
    return node.op.ends_with("Normalization") ? broadcast_from(1) : cuts;
  }

  void visit(size_t i) {
    const Node& node = model_.graph.nodes[i];
    const auto wanted = node.outputs.empty() ? demands_.end() : demands_.find(node.outputs[0]);
    if (wanted != demands_.end() && wanted->second && shapes_.contains(node.outputs[0])) {
      const Span span = *wanted->second;
      if (auto cuts = cuts_for(node, span)) {
        for (size_t k = 0; k < cuts->size(); ++k) {
          const auto& axis = (*cuts)[k];
          demand(node.inputs[k],
                 axis ? std::optional(Span{*axis, span.start, span.end}) : std::nullopt);
        }
        narrowed_[i] = {span, std::move(*cuts)};
        return;
      }
    }
    const auto input = node.has_input(0) ? shapes_.find(node.inputs[0]) : shapes_.end();
    const auto span =
        input == shapes_.end() ? std::nullopt : span_read(node, input->second.size(), index_);
    if (span && input->second[span->axis] != 1) {
      demand(node.inputs[0], span);
      readers_.push_back(i);
      return;
    }
    for (const std::string& value : values_read(node)) demand(value, std::nullopt);
  }

  bool is_narrowed(const std::string& value) const {
    const Node* producer = index_.producer(value);
    return producer &&
           narrowed_.contains(static_cast<size_t>(producer - model_.graph.nodes.data()));
  }

  void write(Model& result) const {
    Builder build(result);
    std::map<std::tuple<std::string, size_t, int64_t, int64_t>, std::string> slices;
    for (const auto& [i, plan] : narrowed_) {
      const auto& [span, cuts] = plan;
      for (size_t k = 0; k < cuts.size(); ++k) {
        const std::string& value = model_.graph.nodes[i].inputs[k];
        const auto& axis = cuts[k];
        if (!axis || is_narrowed(value)) continue;
        std::string& slice = slices[{value, *axis, span.start, span.end}];
        if (slice.empty())
          slice = build.slice(value, static_cast<int64_t>(*axis), span.start, span.end);
        result.graph.nodes[i].inputs[k] = slice;
      }
    }
    for (size_t i : readers_) {
      Node& reader = result.graph.nodes[i];
      if (!is_narrowed(reader.inputs[0])) continue;
      if (reader.is("Slice")) {
        reader = {"Identity", {reader.inputs[0]}, reader.outputs};
        continue;
      }
      const Shape& shape = index_.constant(reader.inputs[1])->shape();
      reader.inputs[1] = build.constant("first", Tensor::of<int64_t>(shape, {0}));
    }
    build.finish();
  }

  const Model& model_;
  const GraphIndex index_;
  const SymbolicShapes shapes_;
  std::map<std::string, std::optional<Span>> demands_;  // nothing where all of it is read
  std::map<size_t, std::pair<Span, Cuts>> narrowed_;    // by node
  std::vector<size_t> readers_;                         // the Slices and Gathers
};

}  // namespace

int push_slices(Model& model, const ValueShapes& shapes) {
  const Model source = model;
  return SlicePush(source, shapes).run(model);
}

}  // namespace burnish
