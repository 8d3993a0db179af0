// Each row's claims, against what ONNX Runtime computes.

#include "burnish/ir/operators.h"

#include <gmock/gmock.h>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

// The operands of those that take more than one to three tensors of one type. x is [2,4,4,4].
const std::map<std::string_view, std::string>& example_operands() {
  static const std::map<std::string_view, std::string> kOperands = {
      {"AveragePool", "(x) kernel_shape=[2,2]"},
      {"BatchNormalization", "(x, row, row, row, row)"},
      {"BitShift", R"((x, z) direction="RIGHT")"},
      {"Cast", "(x) to=11"},
      {"Compress", "(x, flags) axis=1"},
      {"Concat", "(x, x) axis=1"},
      {"CumSum", "(x, one)"},
      {"DepthToSpace", "(x) blocksize=2"},
      {"DequantizeLinear", "(x, scale)"},
      {"Expand", "(x, ones)"},
      {"EyeLike", "(matrix)"},
      {"Flatten", "(x) axis=2"},
      {"Gather", "(x, ones) axis=2"},
      {"GatherElements", "(x, places)"},
      {"GatherND", "(x, ones)"},
      {"GroupNormalization", "(x, row, row) num_groups=2"},
      {"InstanceNormalization", "(x, row, row)"},
      {"LRN", "(x) size=3"},
      {"LayerNormalization", "(x, row)"},
      {"LpPool", "(x) kernel_shape=[2,2]"},
      {"MaxPool", "(x) kernel_shape=[2,2]"},
      {"Mod", "(x, z) fmod=1"},
      {"NonMaxSuppression", "(boxes, scores, first)"},
      {"Pad", "(x, first_two, _, first)"},
      {"QuantizeLinear", "(x, scale)"},
      {"RMSNormalization", "(x, row)"},
      {"Reshape", "(x, rest)"},
      {"RotaryEmbedding", "(x, angles, angles)"},
      {"Scatter", "(x, places, update)"},
      {"ScatterElements", "(x, places, update)"},
      {"ScatterND", "(x, ones, scale)"},
      {"SequenceLength", "(sequence)"},
      {"Slice", "(x, first, rest, first)"},
      {"SpaceToDepth", "(x) blocksize=2"},
      {"Split", "(x) num_outputs=1"},
      {"Tile", "(x, ones)"},
      {"Unsqueeze", "(x, first)"},
      {"Where", "(positive, x, z)"}};
  return kOperands;
}

// One node of an operator, in the first form that the runtime takes.
class OperatorExample {
 public:
  OperatorExample(Runtime& runtime, std::string_view op) {
    const auto own = example_operands().find(op);
    std::vector<std::string> forms = {"(x)", "(x, z)"};
    if (own != example_operands().end()) forms = {own->second};
    // Those that take any number are tried on two.
    if (op == "Max" || op == "Min" || op == "Sum" || op == "Mean") forms = {"(x, z)"};
    for (const int opset : {24, 21, 10}) {
      for (const DType dtype : {DType::f32, DType::u8, DType::boolean}) {
        for (const std::string& form : forms) {
          if (!session_) load(runtime, strf("y = {}{}", op, form), opset, dtype);
        }
      }
    }
  }

  bool loads() const { return session_ != nullptr; }
  bool is_binary() const { return is_binary_; }
  Tensor typed(const Tensor& floats) const { return floats.cast(dtype_); }
  Tensor run(const Tensor& x, const Tensor& z) const {
    return session_->run({{"x", typed(x)}, {"z", typed(z)}}).at("y");
  }

 private:
  void load(Runtime& runtime, const std::string& node, int opset, DType dtype) {
    const std::string text =
        strf(R"(
      opset {0}; x = input {1}[a,b,c,d]; z = input {1}[a,b,c,d]
      row = const f32[4] [1,2,3,4]; scale = const f32[] 0.5; update = const f32[1,1,1,1] 7
      one = const i64[] 1; first = const i64[1] 1; first_two = const i64[2] [1,2]
      ones = const i64[4] 1; rest = const i64[1] -1; places = const i64[1,1,1,1] 1
      flags = const bool[4] [1,0,0,1]; matrix = const f32[2,3] 1; angles = const f32[2,4,2] 0.5
      boxes = const f32[1,1,4] [0,0,1,1]; scores = const f32[1,1,1] 1
      {2}; {3}; output y
    )",
             opset, to_string(dtype),
             node.find("positive") != std::string::npos   ? "positive = Greater(x, scale)"
             : node.find("sequence") != std::string::npos ? "sequence = SequenceConstruct(x)"
                                                          : "",
             node);
    try {
      session_ = runtime.prepare(write_model(scratch_, text), {.optimize = false});
      dtype_ = dtype;
      is_binary_ = node.ends_with("(x, z)");
    } catch (const RuntimeFailure&) {
      session_ = nullptr;
    }
  }

  ScratchFolder scratch_;
  std::unique_ptr<Session> session_;
  DType dtype_ = DType::f32;
  bool is_binary_ = false;
};

Tensor with_channel_scaled(const Tensor& tensor, float factor) {
  std::vector<float> values = tensor.to_floats();
  const auto plane = static_cast<size_t>(tensor.shape().at(2) * tensor.shape().at(3));
  for (size_t i = 0; i < values.size(); ++i) values[i] *= i / plane % 4 == 1 ? factor : 1;
  return Tensor::of(tensor.shape(), values);
}

auto near_values(const std::vector<double>& values) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(1e-4), values);
}

void expect_elementwise(std::string_view op, const OperatorExample& example, const Tensor& x,
                        const Tensor& z) {
  const std::vector<double> all = example.run(x, z).to_doubles();
  ASSERT_EQ(all.size(), x.size());
  for (const int64_t i : {0, 37, 64, 127}) {
    const auto element = [&](const Tensor& tensor) {
      return tensor.reshaped({128, 1, 1, 1}).rows(i, 1);
    };
    const auto expected = near_values({all[static_cast<size_t>(i)]});
    EXPECT_THAT(example.run(element(x), element(z)).to_doubles(), expected);
    std::vector<double> numbers = example.typed(element(x)).to_doubles();
    if (example.is_binary()) numbers.push_back(example.typed(element(z)).to_doubles()[0]);
    if (const auto value = evaluate_operator(op, numbers)) {
      EXPECT_THAT(std::vector{*value}, expected);
    } else {
      EXPECT_FALSE(has_trait({std::string(op)}, trait::smooth));
    }
  }
}

TEST(OperatorTable, RowsSayWhatTheRuntimeDoes) {
  constexpr uint32_t kChecked = trait::elementwise | trait::reshape | trait::copy |
                                trait::reduction | trait::pool | trait::reads_shape |
                                trait::same_shape | trait::gives_bool | trait::gives_i64 |
                                trait::selects | trait::per_channel | trait::homogeneous;
  const auto runtime = make_runtime("onnxruntime");
  const Tensor x = normal_tensor({2, 4, 4, 4}, 1, 2);
  const Tensor z = normal_tensor({2, 4, 4, 4}, 2, 2);
  for (const OperatorRow& row : operator_table()) {
    const auto claims = [&](uint32_t traits) { return (row.traits & traits) != 0; };
    if (!claims(kChecked)) continue;
    SCOPED_TRACE(row.name);
    const OperatorExample example(*runtime, row.name);
    EXPECT_TRUE(example.loads());
    if (!example.loads()) continue;
    const Tensor y = example.run(x, z);
    const Tensor of_zeros = example.run(normal_tensor(x.shape(), 1, 0), z);

    EXPECT_EQ(y.dtype() == DType::boolean, claims(trait::gives_bool));
    EXPECT_EQ(y.dtype() == DType::i64, claims(trait::gives_i64));
    EXPECT_TRUE(of_zeros.shape() == y.shape() || claims(trait::sized_by_data));
    EXPECT_TRUE(of_zeros == y || !claims(trait::reads_shape));
    EXPECT_TRUE(y.bytes() == x.bytes() || !claims(trait::reshape));
    EXPECT_TRUE(y.size() == 1 || !claims(trait::reduction));
    if (claims(trait::same_shape)) {
      EXPECT_EQ(y.shape(), (row.name == "EyeLike" ? Shape{2, 3} : x.shape()));
    }
    if (claims(trait::elementwise)) expect_elementwise(row.name, example, x, z);
    if (claims(trait::copy | trait::selects)) {
      std::vector<float> given = x.to_floats();
      given.push_back(0);
      EXPECT_THAT(y.to_floats(), testing::Each(testing::AnyOfArray(given)));
    }
    if (!claims(trait::homogeneous | trait::pool | trait::per_channel)) continue;
    const Tensor scaled = example.run(with_channel_scaled(x, 4), with_channel_scaled(z, 4));
    if (claims(trait::per_channel)) {
      EXPECT_THAT(with_channel_scaled(scaled, 0).to_doubles(),
                  near_values(with_channel_scaled(y, 0).to_doubles()));
    } else {
      EXPECT_THAT(scaled.to_doubles(), near_values(with_channel_scaled(y, 4).to_doubles()));
    }
  }
}

TEST(OperatorTable, KnowsOnlyTheStandardDomain) {
  EXPECT_TRUE(is_elementwise({.op = "Gelu"}));
  EXPECT_FALSE(is_elementwise({.op = "Gelu", .domain = "acme"}));
  EXPECT_FALSE(is_pure({"Mystery", {"x"}, {"y"}}));
}

}  // namespace
}  // namespace burnish
