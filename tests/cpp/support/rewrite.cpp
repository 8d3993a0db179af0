#include "tests/cpp/support/rewrite.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "burnish/backends/backends.h"
#include "burnish/base/random.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/pipeline.h"

namespace burnish {
namespace {

Simplified run_pass(std::string_view name, const Model& model) {
  const auto evaluator = real_evaluator();
  if (name == "all") return simplify(model, *evaluator);
  const auto passes = exact_passes();
  const auto pass = std::ranges::find(passes, name, &Pass::name);
  if (pass == passes.end()) throw std::invalid_argument("no pass is named " + std::string(name));
  return run_passes(model, *evaluator, {pass, 1});
}

// Only the last trial has extremes, since they hide errors in small values.
constexpr int kTrials = 3;

Tensor seeded_input(const ValueInfo& input, int trial, Random& random) {
  Shape shape;
  for (const Dim& dim : input.shape.value_or(fixed_dims({2, 3}))) {
    shape.push_back(dim.is_fixed() ? dim.size : 1 + 3 * trial);
  }
  std::vector<double> values(static_cast<size_t>(element_count(shape)));
  for (double& value : values) {
    if (!is_float(input.dtype)) {
      value = trial % 2;
    } else if (random.below(8) != 0) {
      value = random.normal() * (trial == kTrials - 1 && random.below(4) == 0 ? 1e4 : 1);
    }
  }
  return Tensor::of(shape, values).cast(input.dtype);
}

void expect_close(const Tensor& expected, const Tensor& actual) {
  ASSERT_EQ(describe(actual), describe(expected));
  if (actual == expected) return;
  const std::vector<double> values = expected.to_doubles();
  double largest = 0;
  for (double value : values) largest = std::max(largest, std::isinf(value) ? 0 : std::abs(value));
  const double tolerance = is_float(expected.dtype()) ? 1e-5 * largest : 0;
  EXPECT_THAT(actual.to_doubles(),
              testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), values));
}

}  // namespace

std::unique_ptr<Evaluator> real_evaluator() { return make_evaluator(make_runtime("onnxruntime")); }

std::string canonical_text(Model model) {
  Graph& graph = model.graph;
  std::map<std::string, std::string> names = {{"", ""}};
  for_each_graph(graph, [&](const Graph& part) {
    for (const ValueInfo& info : part.inputs) names[info.name] = info.name;
    for (const ValueInfo& info : part.outputs) names[info.name] = info.name;
    if (&part == &graph) return;
    for (const Node& node : part.nodes) {
      for (const std::string& name : node.inputs) names[name] = name;
    }
  });
  int count = 0;
  const auto rename = [&](const std::string& name) {
    if (!names.contains(name)) names[name] = "v" + std::to_string(count++);
    return names[name];
  };
  for (Node& node : graph.nodes) {
    std::ranges::transform(node.inputs, node.inputs.begin(), rename);
    std::ranges::transform(node.outputs, node.outputs.begin(), rename);
  }
  TensorMap constants;
  for (const auto& [name, tensor] : graph.constants) constants[rename(name)] = tensor;
  graph.constants = std::move(constants);
  return to_text(model, {.max_elements = 8});
}

void expect_same_outputs(const Model& before, const Model& after) {
  const auto runtime = make_runtime("onnxruntime");
  ScratchFolder scratch;
  const auto prepare = [&](const Model& model, const char* name) {
    return runtime->prepare(write_onnx(model, scratch.path() / name).front(), {.optimize = false});
  };
  const auto first = prepare(before, "before.onnx");
  const auto second = prepare(after, "after.onnx");
  Random random(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    TensorMap inputs;
    for (const ValueInfo& input : after.graph.inputs) {
      inputs[input.name] = seeded_input(input, trial, random);
    }
    const TensorMap expected = first->run(inputs);
    const TensorMap actual = second->run(inputs);
    for (const ValueInfo& output : before.graph.outputs) {
      SCOPED_TRACE("output " + output.name + ", trial " + std::to_string(trial));
      expect_close(expected.at(output.name), actual.at(output.name));
    }
  }
}

void expect_rewrite(std::string_view pass, const std::string& before, const std::string& after) {
  SCOPED_TRACE(before);
  const Model source = parse_text(before);
  const Simplified result = run_pass(pass, source);
  EXPECT_THAT(result.applied, testing::Not(testing::IsEmpty()));
  EXPECT_THAT(result.skipped, testing::IsEmpty());
  EXPECT_EQ(canonical_text(result.model), canonical_text(parse_text(after)));
  EXPECT_THAT(run_pass(pass, result.model).applied, testing::IsEmpty());
  expect_same_outputs(source, result.model);
}

void expect_unchanged(std::string_view pass, const std::string& graph) {
  SCOPED_TRACE(graph);
  const Model source = parse_text(graph);
  const Simplified result = run_pass(pass, source);
  EXPECT_THAT(result.applied, testing::IsEmpty());
  // A graph that the runtime refuses would stay unchanged for the wrong reason.
  EXPECT_THAT(result.skipped, testing::IsEmpty());
  EXPECT_EQ(canonical_text(result.model), canonical_text(source));
}

}  // namespace burnish
