#include "burnish/runtime/guards.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int32_t>::max();

struct AxisLimit {
  std::string input;
  int64_t axis = 0;
  int64_t least = 0;
  int64_t most = 0;
};

std::vector<AxisLimit> limits_of(const std::map<std::string, ShapeRange>& ranges,
                                 const std::vector<ValueInfo>& inputs) {
  std::vector<AxisLimit> limits;
  for (const ValueInfo& input : inputs) {
    const auto found = ranges.find(input.name);
    if (found == ranges.end()) continue;
    const ShapeRange& range = found->second;
    for (size_t axis = 0; axis < std::min(range.least.size(), range.most.size()); ++axis) {
      const bool is_fixed =
          input.shape && axis < input.shape->size() && (*input.shape)[axis].is_fixed();
      if (is_fixed || (range.least[axis] <= 1 && range.most[axis] >= kNoLimit)) continue;
      limits.push_back(
          {input.name, static_cast<int64_t>(axis), range.least[axis], range.most[axis]});
    }
  }
  return limits;
}

void rename_value(Graph& graph, const std::string& from, const std::string& to) {
  for (Node& node : graph.nodes) {
    std::ranges::replace(node.inputs, from, to);
    std::ranges::replace(node.outputs, from, to);
    for (auto& [key, attribute] : node.attributes) {
      const Subgraph* body = std::get_if<Subgraph>(&attribute);
      if (!body || (*body)->constants.contains(from) ||
          std::ranges::count((*body)->inputs, from, &ValueInfo::name) > 0) {
        continue;
      }
      Graph renamed = **body;
      rename_value(renamed, from, to);
      for (ValueInfo& output : renamed.outputs) {
        if (output.name == from) output.name = to;
      }
      attribute = std::make_shared<const Graph>(std::move(renamed));
    }
  }
}

// A type that holds every value of this one, and in which all runtimes add.
DType type_to_add_in(DType dtype) {
  if (dtype == DType::u32 || dtype == DType::u64) return DType::i64;
  return bit_width(dtype) >= 32 ? dtype : DType::f32;
}

// Leaves the output as it is if the scalar is zero. Adding that to floats would lose a zero's sign.
void mix_into(Graph& graph, Builder& write, const ValueInfo& output, const std::string& scalar) {
  const std::string unguarded = write.fresh("unguarded");
  // A runtime may be unable to infer what an operator of another domain gives.
  if (!GraphIndex(graph).producer(output.name)->domain.empty())
    graph.value_infos.push_back({unguarded, output.dtype});
  rename_value(graph, output.name, unguarded);
  const DType dtype = type_to_add_in(output.dtype);
  const bool converts = dtype != output.dtype;
  const std::string mixed =
      write.node(is_float(dtype) ? "Sub" : "Add",
                 {converts ? write.cast(unguarded, dtype) : unguarded, write.cast(scalar, dtype)});
  if (converts) write.cast(mixed, output.dtype);
  graph.nodes.back().outputs = {output.name};
}

ValueInfo output_to_guard(const Graph& graph) {
  const GraphIndex index(graph);
  for (const ValueInfo& output : graph.outputs) {
    const DType dtype = output.dtype;
    if (index.producer(output.name) &&
        (is_float(dtype) || is_integer(dtype) || dtype == DType::boolean)) {
      return output;
    }
  }
  throw Unsupported(
      "the model computes no numeric output that a check could be tied to.\nLoad the package with "
      "Burnish instead.");
}

}  // namespace

std::string write_between(Builder& write, const std::string& low, const std::string& value,
                          const std::string& high) {
  return write.node("And",
                    {write.node("Greater", {value, low}), write.node("Less", {value, high})});
}

std::string write_alarm_unless(Builder& write, const std::string& condition) {
  return write.node("ReduceSum", {write.cast(write.node("Not", {condition}), DType::f32)},
                    {{"keepdims", int64_t{0}}});
}

// NonZero gives a zero, or nothing if the alarm is raised, and nothing cannot be reshaped into a
// scalar. An output takes up the zero, so that no optimizer finds the check unused. OpenVINO folds
// a Reshape of a constant away. It also fails every later call if a node stands between NonZero and
// Reshape, where it would move the negation of an integer Sub.
void fail_on_alarm(Model& model, const Alarm& alarm) {
  Graph& graph = model.graph;
  const ValueInfo output = output_to_guard(graph);
  Builder write(model);
  const std::string raised =
      write.node("Greater", {alarm.value, write.constant("zero", Tensor::of<float>({1}, {0}))});
  const std::string found = write.node("NonZero", {write.node("Not", {raised})});
  const std::string zero = write.reshape(found, {});
  graph.nodes.back().name = "Burnish: " + alarm.reason;
  mix_into(graph, write, output, zero);
}

void spoil_on_alarm(Model& model, const Alarm& alarm) {
  Graph& graph = model.graph;
  Builder write(model);
  const std::string zero = write.scalar(0);
  const std::string mark =
      write.node("Where", {write.node("Greater", {alarm.value, zero}), write.scalar(NAN), zero});
  for (const ValueInfo& output : graph.outputs) {
    if (GraphIndex(graph).producer(output.name)) mix_into(graph, write, output, mark);
  }
}

std::optional<Alarm> add_size_alarm(Model& model, const std::map<std::string, ShapeRange>& ranges) {
  const std::vector<AxisLimit> limits = limits_of(ranges, model.graph.inputs);
  if (limits.empty()) return std::nullopt;
  Builder write(model);
  const auto number = [&](int64_t value) { return write.integer(std::min(value, kNoLimit)); };
  std::vector<std::string> alarms;
  for (const AxisLimit& limit : limits) {
    const std::string size =
        write.node("Gather", {write.node("Shape", {limit.input}), number(limit.axis)});
    alarms.push_back(
        write_alarm_unless(write, write_between(write, number(limit.least - 1), size,
                                                number(std::min(limit.most, kNoLimit) + 1))));
  }
  return Alarm{write.node("Sum", alarms),
               "this model was verified only with " + limits_text(ranges, model.graph.inputs)};
}

std::string limits_text(const std::map<std::string, ShapeRange>& ranges,
                        const std::vector<ValueInfo>& inputs) {
  std::vector<std::string> parts;
  for (const AxisLimit& limit : limits_of(ranges, inputs)) {
    parts.push_back(strf("axis {} of '{}' from {} {}", limit.axis, limit.input, limit.least,
                         limit.most >= kNoLimit ? "up" : strf("to {}", limit.most)));
  }
  return join(parts);
}

}  // namespace burnish
