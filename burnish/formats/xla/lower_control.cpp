#include <array>

#include "burnish/base/error.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

ValueInfo declared(Step& step, size_t result) {
  return {step.builder.fresh("carried"), step.dtype(result),
          fixed_dims(step.op.types.at(result).shape)};
}

ValueInfo declared_scalar(Step& step, DType dtype) {
  return {step.builder.fresh("loop"), dtype, std::vector<Dim>()};
}

Values call(Step& step) { return step.run(step.function(step.op.symbol("callee")), step.operands); }

Values composite(Step& step) {
  return step.run(step.function(step.op.symbol("decomposition")), step.operands);
}

Values unchanged(Step& step) { return step.operands; }

// JAX asserts that the inputs' sizes fit its symbols. The gate and the package check shapes.
Values nothing(Step& /*step*/) { return {}; }

// Runs the branch `first` if the index selects it, and else one of the later ones.
Values branches(Step& step, const Value& index, size_t first) {
  const auto& regions = step.op.regions;
  if (first + 1 >= regions.size()) return step.run(regions.at(first), {});
  Builder& builder = step.builder;
  const Value chosen =
      compute(step, "Equal", {index, scalar(step, static_cast<double>(first), index.dtype)});
  const std::string condition = filled(builder, chosen);
  Attributes bodies;
  for (const bool taken : {true, false}) {
    builder.open();
    const Values values =
        taken ? step.run(regions.at(first), {}) : branches(step, index, first + 1);
    std::vector<ValueInfo> outputs;
    Inputs results;
    for (size_t i = 0; i < step.op.results.size(); ++i) {
      outputs.push_back(declared(step, i));
      results.push_back(filled(builder, values.at(i)));
    }
    bodies[taken ? "then_branch" : "else_branch"] =
        std::make_shared<const Graph>(builder.close({}, outputs, results));
  }
  Values values;
  for (const std::string& name :
       builder.add_node("If", {condition}, bodies, step.op.results.size())) {
    values.emplace_back(name, step.dtype(values.size()), step.sizes(values.size()));
  }
  return values;
}

Values case_of(Step& step) {
  constexpr size_t kMostBranches = 24;
  if (step.op.regions.size() > kMostBranches) throw Unsupported("with so many branches");
  return branches(step, step.in(0), 0);
}

Values if_of(Step& step) {
  return branches(step, converted(step.builder, compute(step, "Not", {step.in(0)}), DType::i32), 0);
}

// What the body hands on unchanged, such as weights, is read from outside instead of carried.
Values while_of(Step& step) {
  Builder& builder = step.builder;
  const Region& condition = step.op.regions.at(0);
  const Region& body = step.op.regions.at(1);
  if (body.ops.empty()) throw InputError("its body is empty");
  std::vector<size_t> carried;
  Inputs inputs = {"", filled(builder, step.run(condition, step.operands).at(0))};
  for (size_t i = 0; i < step.operands.size(); ++i) {
    if (body.ops.back().operands.at(i) == body.arguments.at(i).name) continue;
    carried.push_back(i);
    inputs.push_back(filled(builder, step.in(i)));
  }
  if (carried.empty()) return step.operands;

  builder.open();
  std::vector<ValueInfo> arguments = {declared_scalar(step, DType::i64),
                                      declared_scalar(step, DType::boolean)};
  Values state = step.operands;
  for (size_t i : carried) {
    arguments.push_back(declared(step, i));
    state.at(i) = {arguments.back().name, state.at(i).dtype, state.at(i).sizes};
  }
  const Values next = step.run(body, state);
  std::vector<ValueInfo> outputs = {declared_scalar(step, DType::boolean)};
  Inputs results = {filled(builder, step.run(condition, next).at(0))};
  for (size_t i : carried) {
    outputs.push_back(declared(step, i));
    results.push_back(filled(builder, next.at(i)));
  }
  const Subgraph graph = std::make_shared<const Graph>(builder.close(arguments, outputs, results));

  const Inputs finals = builder.add_node("Loop", inputs, {{"body", graph}}, carried.size());
  for (size_t k = 0; k < carried.size(); ++k) state.at(carried.at(k)).name = finals.at(k);
  return state;
}

}  // namespace

std::span<const Lowering> control_lowerings() {
  static constexpr auto kLowerings = std::to_array<Lowering>({
      {"call", call},
      {"case", case_of},
      {"composite", composite},
      {"if", if_of},
      {"optimization_barrier", unchanged},
      {"sdy.sharding_constraint", unchanged},
      {"shape_assertion", nothing},
      {"while", while_of},
  });
  return kLowerings;
}

}  // namespace burnish::xla
