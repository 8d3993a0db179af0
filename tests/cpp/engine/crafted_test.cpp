// Models with one thing changed at random must run or be refused. Under the sanitizers, this shows
// that no operator trusts a size.

#include <gtest/gtest.h>

#include "burnish/base/random.h"
#include "burnish/engine/partition.h"
#include "burnish/ir/text.h"
#include "tests/cpp/engine/encoder.h"
#include "tests/cpp/engine/networks.h"
#include "tests/cpp/support/models.h"
#include "tests/fuzz/targets.h"

namespace burnish::engine {
namespace {

constexpr const char* kManyOperators = R"(
  opset 18
  x = input f32[2,3,4,4]; ids = input i64[2,2]
  k = random f32[5,3,2,2]; bias = random f32[5]; w = random f32[4,4]; g = random f32[4]
  zero = const i64[] 0; one = const i64[] 1; two = const i64[1] [2]; first = const i64[1] [1]
  shape = const i64[3] [0,5,-1]; pads = const i64[6] [0,1,0,0,-1,0]; repeats = const i64[3] [1,1,1]
  start = const i64[1] [-1]; end = const i64[1] [-9]; sizes = const i64[2] [1,3]; nine = const i64[] 9
  a = Conv(x, k, bias) strides=[2,2]; b = Reshape(a, shape); c = Pad(b, pads); d = Tile(c, repeats)
  e = Slice(d, start, end, two, start); f, h = Split(e, sizes) axis=2; i = Concat(h, f) axis=-1
  j = LayerNormalization(i, g, g); l = Transpose(j) perm=[0,2,1]; m = MatMul(j, l); n = Softmax(m) axis=1
  o, p = TopK(n, two); q = GatherElements(j, p) axis=1; r = GatherND(q, ids); s = Gather(w, ids) axis=1
  t = Flatten(s) axis=1; u = Gemm(t, w, g) transB=1; v = ReduceMean(u, first); y = CumSum(v, zero)
  z = ArgMax(o) axis=1; steps = Range(zero, nine, one); found = NonZero(z); form = Shape(r)
  filled = ConstantOfShape(form); wide = Expand(r, form); less = Less(wide, filled)
  picked = Where(less, r, wide); thin = Squeeze(y, first); thick = Unsqueeze(thin, first)
  ratio = Div(steps, two); floats = Cast(ratio) to=1
  output picked, thick, found, floats
)";

int64_t odd_integer(Random& random) {
  const std::vector<int64_t> far = {INT64_MIN, INT64_MAX, INT32_MIN, int64_t{1} << 32,
                                    65537,     128,       64,        16};
  return random.below(4) == 0 ? far[random.below(far.size())]
                              : static_cast<int64_t>(random.below(9)) - 3;
}

void change_tensor(Tensor& tensor, Random& random) {
  if (tensor.dtype() == DType::i64 && tensor.size() > 0 && random.below(3) > 0) {
    std::vector<int64_t> values = tensor.to_ints();
    values[random.below(values.size())] = odd_integer(random);
    tensor = Tensor::of(tensor.shape(), values);
    return;
  }
  Shape shape = tensor.shape();
  if (shape.empty() || random.below(3) == 0) shape.resize(random.below(4), 1);
  if (!shape.empty()) shape[random.below(shape.size())] = static_cast<int64_t>(random.below(6));
  tensor = Tensor::of(shape, std::vector<float>(element_count(shape), 1)).cast(tensor.dtype());
}

void change_one_thing(Graph& graph, Random& random) {
  const auto pick = [&](auto& items) -> auto& {
    return *std::next(items.begin(), static_cast<ptrdiff_t>(random.below(items.size())));
  };
  Node& node = pick(graph.nodes);
  const auto change = random.below(6);
  if (change == 0) {
    node.op = standard_operators()[random.below(standard_operators().size())].name;
  } else if (change == 1 && !node.attributes.empty()) {
    Attribute& value = pick(node.attributes).second;
    if (auto* list = std::get_if<Shape>(&value)) {
      pick(*list) = odd_integer(random);
    } else {
      value = odd_integer(random);
    }
  } else if (change == 2) {
    pick(node.inputs) = graph.nodes[random.below(&node - graph.nodes.data() + 1)].inputs.front();
  } else if (change == 3) {
    ValueInfo& input = pick(graph.inputs);
    if (random.below(4) == 0) input.shape->resize(1 + random.below(5));
    pick(*input.shape) = {static_cast<int64_t>(random.below(6))};
  } else {
    change_tensor(pick(graph.constants).second, random);
  }
}

TEST(CraftedModels, RunOrAreRefused) {
  const Model fused = partition(encoders().int8, {}).regions.at(0);
  Model maps = with_int8_maps(kImageNetwork, normal_tensor({1, 3, 6, 4}, 1), {2, "F(4,3)"});
  maps.graph.inputs.front().shape = fixed_dims({1, 3, 6, 4});
  for (const Model& sound : {parse_text(kManyOperators), encoders().int8, fused, maps,
                             partition(maps, {}).regions.at(0)}) {
    ASSERT_TRUE(runs_in_engine(sound));
    const size_t tries = 4000 / sound.graph.nodes.size() * 6;
    size_t ran = 0;
    Random random(tries);
    for (size_t i = 0; i < tries; ++i) {
      Model model = sound;
      for (size_t changes = 1 + i % 2; changes > 0; --changes)
        change_one_thing(model.graph, random);
      ran += runs_in_engine(model) ? 1 : 0;
    }
    EXPECT_GT(ran, tries / 20);
    EXPECT_LT(ran, tries * 3 / 4);
  }
}

}  // namespace
}  // namespace burnish::engine
