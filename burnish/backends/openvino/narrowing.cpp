// While no alarm is raised, every integer that comes from data is exact in float32 and fits its
// type. Inputs are checked, and so is each result that could outgrow its operands.

#include "burnish/backends/openvino/narrowing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <unordered_map>
#include <utility>

#include <numeric>
#include "burnish/backends/openvino/facts.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/operators.h"

namespace burnish::openvino {
namespace {

using Facts = std::unordered_map<std::string, Fact>;

// An operator that looks up `indices` in `table`. Without an axis, an index has several.
struct Lookup {
  std::string_view op;
  size_t table;
  size_t indices;
  std::string_view axis;
};

constexpr auto kLookups = std::to_array<Lookup>({
    {"Gather", 0, 1, "axis"},
    {"GatherElements", 0, 1, "axis"},
    {"GatherND", 0, 1, ""},
    {"Scatter", 0, 1, "axis"},
    {"ScatterElements", 0, 1, "axis"},
    {"ScatterND", 0, 1, ""},
    {"GatherBlockQuantized", 0, 1, "gather_axis"},
    {"EmbedLayerNormalization", 2, 0, "axis"},
    {"EmbedLayerNormalization", 4, 1, "axis"},
});

// Attention takes its queries, keys and values from one tensor by constant indices. Another reader
// of that tensor would keep them from being fused.
constexpr int64_t kUnpackedParts = 3;

bool is_unsigned(DType dtype) { return to_string(dtype).starts_with('u'); }

// The values of an integer type that are computed exactly lie strictly between these.
std::pair<double, double> exact_range(DType dtype) {
  const int bits = bit_width(dtype) - (is_unsigned(dtype) ? 0 : 1);
  const double high = std::min(std::ldexp(1, bits), kExactIntegers);
  return {is_unsigned(dtype) ? -1 : std::max(-high - 1, -kExactIntegers), high};
}

bool converts(const Node& node) { return node.is("Cast") || node.is("CastLike"); }

// The operands whose values the result grows with. Nothing if it cannot outgrow them.
std::vector<size_t> growing_operands(const Node& node) {
  if (node.op.starts_with("Scatter") && node.get<std::string>("reduction", "none") != "none")
    return {0, 2};
  if (!has_trait(node, trait::accumulates)) return {};
  if (has_trait(node, trait::reduction) || node.is("CumSum")) return {0};
  std::vector<size_t> all(node.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

[[noreturn]] void refuse(const Node& node, std::string_view what) {
  throw RuntimeFailure(strf("openvino would compute {} in a narrower type: '{}' of {}.", what,
                            node.outputs.empty() ? node.name : node.outputs.front(), node.op));
}

class Scope {
 public:
  Scope(const Model& model, Builder write, Facts& facts)
      : model_(model), graph_(write.graph()), facts_(facts), write_(std::move(write)) {}

  // The inputs' facts must be known.
  std::string alarm() {
    for (const auto& [name, tensor] : graph_.constants) facts_[name] = fact_of(tensor);
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    if (&graph_ == &model_.graph) check_inputs(nodes);
    for (Node& node : nodes) {
      if (subgraphs(node).empty()) {
        visit(std::move(node));
      } else {
        visit_bodies(std::move(node));
      }
    }
    return alarms_.empty() ? "" : write_.node("Sum", alarms_);
  }

 private:
  std::vector<Fact> operands_of(const Node& node) {
    std::vector<Fact> operands;
    operands.reserve(node.inputs.size());
    for (const std::string& input : node.inputs)
      operands.push_back(input.empty() ? Fact{.origin = Origin::constants} : facts_[input]);
    return operands;
  }

  // An input's conversion to float32 is the one reader that sees all its bits.
  void check_fits(const std::string& value, DType dtype) {
    const auto [low, high] = exact_range(dtype);
    const auto number = [&](double bound) { return write_.scalar(static_cast<float>(bound)); };
    alarms_.push_back(write_alarm_unless(
        write_, write_between(write_, number(low), write_.cast(value, DType::f32), number(high))));
  }

  void check_inputs(const std::vector<Node>& nodes) {
    std::set<std::string> narrowed;
    for (const ValueInfo& output : graph_.outputs) narrowed.insert(output.name);
    for (const Node& node : nodes) {
      const auto to = static_cast<DType>(node.get<int64_t>("to", 0));
      if (has_trait(node, trait::reads_shape) || (node.is("Cast") && to == DType::f32)) continue;
      for (std::string& name : values_read(node)) narrowed.insert(std::move(name));
    }
    for (const ValueInfo& input : graph_.inputs) {
      if (!narrowed.contains(input.name) || graph_.constants.contains(input.name)) continue;
      if (input.dtype == DType::f64)
        throw RuntimeFailure(strf("openvino would round the float64 input '{}'.", input.name));
      if (is_integer(input.dtype) && bit_width(input.dtype) >= 32)
        check_fits(input.name, input.dtype);
    }
  }

  bool needs_check(const Node& node, const Lookup& lookup, int64_t axis) {
    const Fact& indices = facts_[node.inputs[lookup.indices]];
    if (indices.origin != Origin::constants) return true;
    const std::string& table = node.inputs[lookup.table];
    if (facts_[table].origin != Origin::data) return false;
    if (!indices.literal) return true;
    int64_t needed = 0;
    for (const int64_t index : indices.literal->to_ints())
      needed = std::max(needed, index < 0 ? ~index : index);
    const auto& inputs = model_.graph.inputs;
    const auto input = std::ranges::find(inputs, table, &ValueInfo::name);
    if (input == inputs.end()) return needed >= kUnpackedParts;
    const bool is_fixed = input->shape && !lookup.axis.empty() && axis >= 0 &&
                          axis < std::ssize(*input->shape) &&
                          (*input->shape)[static_cast<size_t>(axis)].is_fixed();
    return needed > 0 && !is_fixed;
  }

  void check_indices(Node& node, const Lookup& lookup) {
    const int64_t axis = node.get<int64_t>(lookup.axis.empty() ? "batch_dims" : lookup.axis, 0);
    if (!needs_check(node, lookup, axis)) return;
    const auto number = [&](int64_t value) { return write_.integer(value); };
    const std::string indices = write_.cast(node.inputs[lookup.indices], DType::i64);
    std::string axes = number(axis);
    if (lookup.axis.empty()) {
      const std::string count =
          write_.node("Gather", {write_.node("Shape", {indices}), number(-1)});
      axes = write_.node("Range", {axes, write_.node("Add", {axes, count}), number(1)});
    }
    const std::string sizes =
        write_.node("Gather", {write_.node("Shape", {node.inputs[lookup.table]}), axes});
    const std::string inside =
        write_between(write_, write_.node("Sub", {number(-1), sizes}), indices, sizes);
    alarms_.push_back(write_alarm_unless(write_, inside));
    // The alarm is heard only after the call, which must not touch other memory meanwhile.
    if (node.domain.empty() && node.op != "Gather")
      node.inputs[lookup.indices] = write_.node("Mul", {indices, write_.cast(inside, DType::i64)});
  }

  void check_result(const Node& node, const std::vector<Fact>& operands, const Fact& result) {
    const DType dtype = result.dtype;
    const bool on_bits = node.op.starts_with("Bit");
    if (node.get<std::string>("direction", "") == "LEFT" || node.is("ReduceMean") ||
        node.is("ReduceL2") || (node.is("BitwiseNot") && is_unsigned(dtype)) ||
        (on_bits && result.oversized) ||
        ((node.is("Div") || node.is("Mod")) && operands.at(0).oversized)) {
      refuse(node, "integers");
    }
    if (const auto growing = growing_operands(node); !growing.empty()) {
      // The same node in floats, which do not wrap around.
      std::vector<std::string> inputs = node.inputs;
      for (const size_t i : growing) {
        if (node.has_input(i)) inputs[i] = write_.cast(inputs[i], DType::f32);
      }
      check_fits(write_.node(node.op, std::move(inputs), node.attributes), dtype);
    } else if (converts(node) && !result.oversized) {
      const DType from = operands.at(0).dtype;
      const bool loses = is_integer(from) ? exact_range(from).first < exact_range(dtype).first ||
                                                exact_range(from).second > exact_range(dtype).second
                                          : is_float(from) && bit_width(dtype) >= 32;
      if (loses) check_fits(node.inputs[0], dtype);
    } else if (node.is("Range") && !result.oversized) {
      const auto& step = operands.at(2).literal;
      if (!step || step->to_ints() != std::vector<int64_t>{1}) check_fits(node.outputs[0], dtype);
    } else if (result.oversized) {
      // Such a constant saturates, and so is still too large wherever it ends up.
      check_fits(node.outputs[0], dtype);
    }
  }

  void visit(Node node) {
    const std::vector<Fact> operands = operands_of(node);
    for (const Lookup& lookup : kLookups) {
      if (lookup.op == node.op && node.has_input(lookup.table) && node.has_input(lookup.indices))
        check_indices(node, lookup);
    }
    graph_.nodes.push_back(node);
    const auto reads = [&](DType dtype) {
      return std::ranges::count(operands, dtype, &Fact::dtype) > 0;
    };
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Fact result = result_of(node, i, operands);
      if (result.origin == Origin::data) {
        if (reads(DType::f64) && !(converts(node) && is_float(result.dtype)))
          refuse(node, "float64");
        if (!node.domain.empty() && !model_.functions.empty() && reads(DType::i64))
          refuse(node, "the integers in a local function");
        if (i == 0 && is_integer(result.dtype)) check_result(node, operands, result);
        result.oversized = false;
      }
      facts_[node.outputs[i]] = std::move(result);
    }
  }

  // A branch gives its alarm as one more output. A loop sums its alarms in one more state.
  void visit_bodies(Node node) {
    const std::vector<Fact> operands = operands_of(node);
    const bool is_if = node.is("If");
    const size_t skipped = node.is("Loop") ? 1 : 0;  // the condition, among the body's outputs
    std::vector<std::pair<Attribute*, Graph>> bodies;
    std::vector<std::string> alarms;
    for (auto& [key, attribute] : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute))
        bodies.emplace_back(&attribute, **body);
    }
    Facts results;
    for (auto& [attribute, body] : bodies) {
      for (size_t i = 0; i < body.inputs.size(); ++i) {
        const Fact given = i < operands.size() && i >= 2 * skipped ? operands[i] : Fact{DType::i64};
        facts_[body.inputs[i].name] = {given.dtype, Origin::data, given.oversized};
      }
      alarms.push_back(Scope(model_, write_.inside(body), facts_).alarm());
      for (size_t i = 0; i < node.outputs.size() && i + skipped < body.outputs.size(); ++i) {
        const Fact& inner = facts_[body.outputs[i + skipped].name];
        Fact& result = results[node.outputs[i]];
        result = {inner.dtype, Origin::data, result.oversized || inner.oversized};
      }
    }
    for (auto& [name, fact] : results) facts_[name] = std::move(fact);
    if (std::ranges::all_of(alarms, &std::string::empty)) {
      graph_.nodes.push_back(std::move(node));
      return;
    }
    if (!has_trait(node, trait::control)) refuse(node, "integers");

    const auto scalar = [](const std::string& name) {
      return ValueInfo{name, DType::f32, std::vector<Dim>()};
    };
    const auto insert = [](auto& items, int64_t place, auto item) {
      items.resize(std::max(items.size(), static_cast<size_t>(place)));
      items.insert(items.begin() + place, std::move(item));
    };
    const int64_t input = std::ssize(node.inputs) - node.get<int64_t>("num_scan_inputs", 0);
    const int64_t output = is_if ? 0 : input - static_cast<int64_t>(2 * skipped);
    for (size_t i = 0; i < bodies.size(); ++i) {
      Graph& body = bodies[i].second;
      Builder inside = write_.inside(body);
      const std::string before = is_if ? inside.scalar(0) : inside.fresh("alarms");
      if (!is_if) insert(body.inputs, input, scalar(before));
      const std::string after =
          inside.node("Add", {before, alarms[i].empty() ? before : alarms[i]});
      insert(body.outputs, output + static_cast<int64_t>(skipped), scalar(after));
      *bodies[i].first = std::make_shared<const Graph>(std::move(body));
    }
    if (!is_if) insert(node.inputs, input, write_.scalar(0));
    insert(node.outputs, output, alarms_.emplace_back(write_.fresh("alarms")));
    graph_.nodes.push_back(std::move(node));
  }

  const Model& model_;
  Graph& graph_;
  Facts& facts_;
  Builder write_;
  std::vector<std::string> alarms_;
};

}  // namespace

std::optional<Alarm> add_narrowing_alarm(Model& model) {
  Facts facts;
  for (const ValueInfo& input : model.graph.inputs) facts[input.name] = {input.dtype};
  std::string alarm = Scope(model, Builder(model), facts).alarm();
  if (alarm.empty()) return std::nullopt;
  return Alarm{std::move(alarm),
               "an index is out of range, or an integer needs more than the 24 bits that OpenVINO "
               "keeps exact"};
}

}  // namespace burnish::openvino
