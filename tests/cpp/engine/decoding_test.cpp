// A text model's step in the engine, against the same graph in ONNX Runtime.

#include <gmock/gmock.h>

#include <set>

#include "burnish/backends/backends.h"
#include "burnish/base/random.h"
#include "burnish/engine/paged_cache.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/pipeline.h"
#include "burnish/runtime/decoder.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

constexpr int64_t kStepWords = 50;

// As PyTorch exports it: six heads of 20 share two heads of keys, and the mask is causal.
constexpr const char* kGroupedStep = R"(
  input_ids = input i64[b,t]; attention_mask = input i64[b,"p + t"]
  past.0 = input f32[b,2,p,20]; past.1 = input f32[b,2,p,20]
  zero = const i64[] 0; one = const i64[] 1; two = const i64[] 2; last = const i64[] -1
  ids = Shape(input_ids); old = Shape(past.0)
  tokens = Gather(ids, one); known = Gather(old, two); all = Add(known, tokens)
  keys = Range(zero, all, one); queries = Range(known, all, one)
  second = const i64[1] [1]; middle = const i64[2] [1,2]; third = const i64[1] [2]
  column = Unsqueeze(queries, second); earlier = LessOrEqual(keys, column)
  real = Cast(attention_mask) to=9; wide = Unsqueeze(real, middle); heard = And(earlier, wide)
  open = const f32[] 0; shut = const f32[] -3e38; mask = Where(heard, open, shut)

  words = random f32[50,32]; x = Gather(words, input_ids)
  wq = random f32[32,120] scale=0.2; wk = random f32[32,40] scale=0.2; wv = random f32[32,40] scale=0.2
  six = const i64[4] [0,0,6,20]; pair = const i64[4] [0,0,2,20]
  q0 = MatMul(x, wq); q1 = Reshape(q0, six); q = Transpose(q1) perm=[0,2,1,3]
  k0 = MatMul(x, wk); k1 = Reshape(k0, pair); k = Transpose(k1) perm=[0,2,1,3]
  v0 = MatMul(x, wv); v1 = Reshape(v0, pair); v = Transpose(v1) perm=[0,2,1,3]
  present.0 = Concat(past.0, k) axis=-2; present.1 = Concat(past.1, v) axis=-2
  thrice = const i64[5] [1,1,3,1,1]; joined = const i64[4] [0,6,-1,20]
  k2 = Unsqueeze(present.0, third); k3 = Expand(k2, thrice); k4 = Reshape(k3, joined)
  v2 = Unsqueeze(present.1, third); v3 = Expand(v2, thrice); v4 = Reshape(v3, joined)
  kt = Transpose(k4) perm=[0,1,3,2]; s0 = MatMul(q, kt); scale = const f32[] 0.2; s1 = Mul(s0, scale)
  s2 = Add(s1, mask); weights = Softmax(s2) axis=-1; m0 = MatMul(weights, v4)
  m1 = Transpose(m0) perm=[0,2,1,3]; flat = const i64[3] [0,0,120]; mixed = Reshape(m1, flat)
  wo = random f32[120,50] scale=0.2; scores = MatMul(mixed, wo); logits = Gather(scores, last) axis=1
  output logits f32[b,50], present.0 f32[b,2,?,20], present.1 f32[b,2,?,20]
)";

// The second sequence has padding on its left.
TensorMap padded_prompts(int64_t length, int64_t padding) {
  Random random(length);
  std::vector<int64_t> tokens(2 * length);
  for (int64_t& token : tokens) token = static_cast<int64_t>(random.next() % kStepWords);
  std::vector<int64_t> mask(tokens.size(), 1);
  std::fill_n(mask.begin() + length, padding, 0);
  return {{kTokens, Tensor::of({2, length}, tokens)}, {kMask, Tensor::of({2, length}, mask)}};
}

class PagedDecoding : public testing::Test {
 protected:
  PagedDecoding() {
    Model model = parse_text(kGroupedStep);
    const auto evaluator = make_evaluator(reference, 1, {1, [&](size_t) { return first_call(); }});
    EXPECT_TRUE(restructure(model, *evaluator, true));
    cleaned = write_onnx(model, scratch.new_path(".onnx")).front();
  }

  TensorMap first_call() const {
    return first_step({.step_inputs = read_onnx(source).graph.inputs}, padded_prompts(5, 2));
  }

  ScratchFolder scratch;
  std::shared_ptr<Runtime> reference = make_runtime(kReferenceRuntime);
  std::shared_ptr<Runtime> engine = make_runtime(kEngine);
  fs::path source = write_model(scratch, kGroupedStep);
  fs::path cleaned;
};

TEST_F(PagedDecoding, KeepsTheCacheOutOfTheGraph) {
  std::multiset<std::string> types;
  for (const Kernel& kernel : engine->kernels(cleaned, {}, first_call(), 1))
    types.insert(kernel.type);
  EXPECT_EQ(types.count("CachedAttention"), 1);
  EXPECT_EQ(types.count("Concat") + types.count("Softmax"), 0);
}

// The source's own spelling runs in the engine too, with its cache in tensors.
TEST_F(PagedDecoding, AnswersAsTheSourceWhileSequencesForkAndEnd) {
  const auto expected = reference->open_text(source, "", {});
  for (const auto& [runtime, file] :
       {std::pair(engine, cleaned), std::pair(engine, source), std::pair(reference, cleaned)}) {
    const auto model = runtime->open_text(file, "", {.threads = 2});
    // A later decoder gets the pages of an earlier one. The last prompt is read in two parts.
    for (const int64_t length : {21, 3, 530}) {
      const auto theirs = expected->decoder();
      const auto ours = model->decoder();
      const TensorMap prompts = padded_prompts(length, length - 2);
      ASSERT_LT(relative_error(ours->begin(prompts), theirs->begin(prompts)), 1e-5);
      Random random(3);
      for (size_t step = 0, rows = 2; step < 40; ++step) {
        std::vector<size_t> parents(1 + random.next() % 5);
        std::vector<int64_t> tokens;
        for (size_t& parent : parents) {
          parent = random.next() % rows;
          tokens.push_back(static_cast<int64_t>(random.next() % kStepWords));
        }
        rows = parents.size();
        ASSERT_LT(relative_error(ours->advance(parents, tokens), theirs->advance(parents, tokens)),
                  1e-5)
            << runtime->name() << " at " << length << " + " << step;
      }
    }
  }
}

TEST_F(PagedDecoding, GivesTheSameBitsTokenByTokenAloneAndPaddedInABatch) {
  const auto model = engine->open_text(cleaned, "", {.threads = 2});
  const TensorMap prompts = padded_prompts(45, 7);
  const Tensor at_once = model->decoder()->begin(prompts).rows(1, 1);

  const std::vector<int64_t> tokens = prompts.at(kTokens).rows(1, 1).to_ints();
  const auto decoder = model->decoder();
  Tensor logits = decoder->begin({{kTokens, Tensor::of<int64_t>({1, 1}, {tokens[7]})},
                                  {kMask, Tensor::of<int64_t>({1, 1}, {1})}});
  for (size_t i = 8; i < tokens.size(); ++i)
    logits = decoder->advance(std::vector<size_t>{0}, std::span(tokens).subspan(i, 1));
  EXPECT_EQ(logits, at_once);
}

TEST(PagedCache, BeamsShareTheirPromptAndPagesAreUsedAgain) {
  engine::PagedCache cache({{1, 4, 4}});
  cache.reset(1);
  cache.extend(1);
  const size_t page = cache.bytes();
  for (int round = 0; round < 2; ++round) {
    cache.reset(1);
    cache.extend(10 * engine::kPageLength + 1);
    cache.follow(std::vector<size_t>{0, 0, 0, 0});
    for (int step = 0; step < 10; ++step) {
      cache.extend(1);
      cache.follow(std::vector<size_t>{1, 1, 3, 0});
    }
    EXPECT_EQ(cache.bytes(), (10 + 4) * page);
  }
}

}  // namespace
}  // namespace burnish
