#include "burnish/runtime/decoder.h"

#include <gmock/gmock.h>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/random.h"
#include "burnish/measure/text.h"
#include "burnish/runtime/text_sessions.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

using Sequences = std::vector<std::vector<int64_t>>;

// The logits depend on every token and on its position.
constexpr const char* kStep = R"(
  input_ids = input i64[b,new]
  attention_mask = input i64[b,total]
  past.0 = input f32[b,1,past,4]
  table = random f32[6,4]
  head = random f32[4,6]
  one = const i64[1] [1]
  two = const i64[] [2]
  inner = const i64[2] [1,2]
  rows = Gather(table, input_ids)
  keys = Unsqueeze(rows, one)
  present.0 = Concat(past.0, keys) axis=2
  running = CumSum(present.0, two)
  bent = Sin(running)
  state = ReduceSum(bent, inner) keepdims=0
  logits = MatMul(state, head)
  output logits f32[b,6], present.0 f32[b,1,total,4]
)";

struct Spy final : Session {
  TensorMap run(const TensorMap& inputs) override {
    shape = inputs.at(kTokens).shape();
    copied = inputs.at("past.0").data() != returned;
    TensorMap outputs = real->run(inputs);
    returned = outputs.at("present.0").data();
    return outputs;
  }

  std::shared_ptr<Session> real;
  Shape shape;
  const void* returned = nullptr;
  bool copied = false;
};

TensorMap call_of(const Sequences& sequences) {
  std::vector<int64_t> all;
  for (const auto& sequence : sequences) all.insert(all.end(), sequence.begin(), sequence.end());
  const Shape shape = {std::ssize(sequences), std::ssize(sequences.front())};
  return {{kTokens, Tensor::of(shape, all)},
          {kMask, Tensor::of(shape, std::vector<int64_t>(all.size(), 1))}};
}

class Decoding : public testing::TestWithParam<std::string> {
 protected:
  Decoding() {
    spy->real = graphs.step;
    model = text_model_of({spy, nullptr, graphs.step_inputs});
    decoder = sequence_session(model->decoder());
  }

  void expect_as_without_a_cache(const Sequences& sequences) {
    const Tensor got = decoder->run(call_of(sequences)).at(kLogits);
    const Tensor want = graphs.step->run(first_step(graphs, call_of(sequences))).at(kLogits);
    EXPECT_LT(relative_error(got, want), 1e-5);
  }

  ScratchFolder scratch;
  fs::path file = write_model(scratch, kStep);
  DecoderGraphs graphs = open_graphs(*make_runtime(GetParam()), file, "", {});
  std::shared_ptr<Spy> spy = std::make_shared<Spy>();
  std::unique_ptr<TextModel> model;
  std::unique_ptr<Session> decoder;
};

INSTANTIATE_TEST_SUITE_P(Runtimes, Decoding, testing::ValuesIn(runtime_names()));

TEST_P(Decoding, BeamsThatForkAndSwapTakeOneTokenAStepOnTheSameBuffer) {
  Random random(1);
  Sequences beams = {{1, 2}, {1, 2}, {3, 4}, {3, 4}};
  expect_as_without_a_cache(beams);
  EXPECT_EQ(spy->shape, (Shape{2, 2}));
  for (int step = 0; step < 30; ++step) {
    const Sequences before = beams;
    for (auto& beam : beams) {
      beam = before[random.below(before.size())];
      beam.push_back(static_cast<int64_t>(random.below(6)));
    }
    expect_as_without_a_cache(beams);
    EXPECT_EQ(spy->shape, (Shape{4, 1}));
    EXPECT_EQ(spy->copied, step == 0);
  }
}

TEST_P(Decoding, ASequenceThatContinuesNoneStartsAgain) {
  expect_as_without_a_cache({{1, 2, 3}});
  expect_as_without_a_cache({{1, 5, 3, 4}});
  EXPECT_EQ(spy->shape, (Shape{1, 4}));
  EXPECT_THROW(decoder->run(call_of({{}})), InputError);
}

TEST_P(Decoding, TeacherForcingInAWorkerScoresEachTokenUntilTheEnd) {
  TensorMap call = call_of({{1, 2}});
  call[kContinuation] = Tensor::of<int64_t>({1, 3}, {4, 0, -1});
  call[kChoices] = Tensor::of<int64_t>({1, 3}, {5, 5, -1});
  const auto trial = make_worker(GetParam())->prepare_text(file, "", {}, {});
  const TensorMap scores = trial->run(call);
  EXPECT_EQ(trial->lap(call).tokens, 3);

  const auto logits = decoder->run(call_of({{1, 2, 4}})).at(kLogits).to_doubles();
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit);
  EXPECT_NEAR(scores.at(kSurprise).to_doubles()[1], std::log(sum) - logits[0], 1e-4);
  EXPECT_NEAR(scores.at(kRegret).to_doubles()[1], std::ranges::max(logits) - logits[5], 1e-4);
  EXPECT_TRUE(std::isnan(scores.at(kSurprise).to_doubles()[2]));
}

TEST_P(Decoding, DecodersOfAWorkerKeepTheirOwnSequences) {
  const auto remote = make_worker(GetParam())->open_text(file, "", {});
  const auto first = remote->decoder();
  first->begin(call_of({{1, 2}, {3, 4}}));
  remote->decoder()->begin(call_of({{5}}));
  const Tensor got = first->advance(std::vector<size_t>{1, 1, 0}, std::vector<int64_t>{0, 5, 2});
  const Tensor want = decoder->run(call_of({{3, 4, 0}, {3, 4, 5}, {1, 2, 2}})).at(kLogits);
  EXPECT_LT(relative_error(got, want), 1e-5);
}

TEST_P(Decoding, AnEncoderReadsFeaturesAndAForkTakesItsPromptAlong) {
  const fs::path encoder = write_model(scratch, R"(
    input_features = input f32[b,4,frames]
    last = const i64[1] [2]
    cross.0 = ReduceSum(input_features, last) keepdims=0
    output cross.0 f32[b,4]
  )");
  const fs::path step = write_model(scratch, R"(
    decoder_input_ids = input i64[b,new]
    cross.0 = input f32[b,4]
    past.0 = input f32[b,1,past,4]
    table = random f32[6,4]
    one = const i64[1] [1]
    inner = const i64[2] [1,2]
    rows = Gather(table, decoder_input_ids)
    keys = Unsqueeze(rows, one)
    present.0 = Concat(past.0, keys) axis=2
    state = ReduceSum(present.0, inner) keepdims=0
    logits = Mul(state, cross.0)
    output logits f32[b,4], present.0 f32[b,1,total,4]
  )");
  const auto call = [](const std::vector<float>& features, const Sequences& answers) {
    return TensorMap{{"input_features", Tensor::of<float>({2, 4, 1}, features)},
                     {kDecoderTokens, call_of(answers).at(kTokens)}};
  };
  const auto speech = make_runtime(GetParam())->open_text(step, encoder, {});
  const auto own = speech->decoder();
  own->begin(call({1, 2, 3, 4, 5, 6, 7, 8}, {{1}, {2}}));
  const Tensor got = own->advance(std::vector<size_t>{1, 1}, std::vector<int64_t>{3, 4});
  const Tensor want = speech->decoder()->begin(call({5, 6, 7, 8, 5, 6, 7, 8}, {{2, 3}, {2, 4}}));
  EXPECT_LT(relative_error(got, want), 1e-5);
}

// The logits of 96 texts of 32 tokens get normal noise, whose divergence is about half its
// variance. The source may also have drawn one token that the candidate finds far likelier.
Estimate drop_on_drawn_tokens(bool drawn, uint64_t seed, float outlier = 0) {
  const auto meter = perplexity_meter(drawn);
  Random random(seed);
  for (int text = 0; text < 96; ++text) {
    std::vector<float> rises(32);
    for (float& rise : rises) rise = static_cast<float>(0.01 + std::sqrt(0.02) * random.normal());
    if (text == 0) rises[0] -= outlier;
    meter->add(Tensor::of({1, 32}, rises), Tensor::of({1, 32}, std::vector<float>(32)), {});
  }
  return meter->read(0.02, 96).drop;
}

TEST(Perplexity, OnDrawnTextIsBoundedMoreTightlyAndAsSafely) {
  const double real = std::expm1(0.01);
  int missed = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Estimate drop = drop_on_drawn_tokens(true, seed);
    missed += drop.high < real ? 1 : 0;
    EXPECT_LT(drop.high, 1.2 * real);
  }
  EXPECT_LE(missed, 2);
  EXPECT_LT(drop_on_drawn_tokens(true, 0, 5).high, drop_on_drawn_tokens(false, 0, 5).high + 0.002);
}

TEST(Perplexity, WeighsEachTokenAlike) {
  const auto meter = perplexity_meter();
  meter->add(Tensor::of<float>({3}, {1.1F, 2.1F, 3.1F}), Tensor::of<float>({3}, {1, 2, 3}), {});
  meter->add(Tensor::of<float>({3}, {1.5F, NAN, NAN}), Tensor::of<float>({3}, {1, NAN, NAN}), {});
  const Estimate rise = meter->read(0.02, 2).drop;
  EXPECT_NEAR(rise.value, std::expm1(0.8 / 4), 1e-6);
  EXPECT_GT(rise.high, rise.value);
}

}  // namespace
}  // namespace burnish
