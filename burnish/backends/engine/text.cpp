#include "burnish/backends/engine/text.h"

#include <set>

#include "burnish/generation/rows.h"
#include "burnish/ir/validate.h"

namespace burnish::engine {
namespace {

// A longer prompt is read in parts, since its mask grows with the square of a part's length.
constexpr int64_t kPromptPart = 512;
constexpr size_t kMostIdleBytes = size_t{256} << 20;

// Whether each input is one that a decoder gives, and the logits are all that is left to return.
bool is_usual_step(const Graph& graph, const StepCaches& caches) {
  std::set<std::string> known = {kTokens, kDecoderTokens, kMask};
  for (const auto& [layers, start] :
       {std::pair(&caches.own, kPast), std::pair(&caches.encoded, kCross)}) {
    for (const CacheInputs& layer : *layers) {
      for (const std::string& input : layer.inputs) {
        if (!input.starts_with(start) || !known.insert(input).second) return false;
      }
    }
  }
  return !caches.own.empty() && graph.outputs.size() == 1 &&
         std::ranges::all_of(graph.inputs, [&](auto& input) { return known.contains(input.name); });
}

std::vector<CachedHeads> heads_of(const std::vector<CacheInputs>& layers) {
  std::vector<CachedHeads> heads;
  for (const CacheInputs& layer : layers) heads.push_back(layer.heads);
  return heads;
}

Shape cache_shape(const PagedCache& cache, const CachedHeads& heads, bool of_values) {
  return {static_cast<int64_t>(cache.sequences()), static_cast<int64_t>(heads.count),
          static_cast<int64_t>(cache.length()),
          static_cast<int64_t>(of_values ? heads.value_size : heads.key_size)};
}

void fill_cache(PagedCache& cache, const std::vector<CacheInputs>& layers, const TensorMap& inputs,
                size_t sequences, Team& team) {
  cache.reset(sequences);
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const CachedHeads& heads = layers[layer].heads;
    std::array<Tensor, 2> given;
    for (size_t i = 0; i < 2; ++i) {
      const std::string& name = layers[layer].inputs.at(i);
      given.at(i) = input_named(inputs, name).aligned();
      if (layer == 0 && i == 0 && given[0].rank() == 4) cache.extend(given[0].shape()[2]);
      if (given.at(i).dtype() != DType::f32 ||
          given.at(i).shape() != cache_shape(cache, heads, i == 1))
        fail("the input '{}' is {}, which does not fit the cache.", name, describe(given.at(i)));
    }
    const size_t length = cache.length();
    const float* keys = given[0].values<float>().data();
    const float* values = given[1].values<float>().data();
    team.run(length > 0 ? sequences * heads.count : 0, team.seats(), [&](size_t task, size_t) {
      for (size_t at = task * length; at < (task + 1) * length; ++at) {
        cache.store(layer, task % heads.count, task / heads.count, at % length,
                    keys + at * heads.key_size, values + at * heads.value_size);
      }
    });
  }
}

Tensor columns_of(const Tensor& matrix, int64_t first, int64_t end) {
  std::vector<int64_t> values;
  for (int64_t row = 0; row < matrix.shape()[0]; ++row) {
    const std::vector<int64_t> own = matrix.rows(row, 1).to_ints();
    values.insert(values.end(), own.begin() + first, own.begin() + end);
  }
  return Tensor::of({matrix.shape()[0], end - first}, values);
}

class PagedDecoder final : public Decoder {
 public:
  PagedDecoder(PagedStep& step, const DecoderGraphs& graphs, Logits logits)
      : step_(step),
        graphs_(graphs),
        growing_(graphs.encoder ? kDecoderTokens : kTokens),
        state_(step.take_state()) {
    state_->full_logits = logits == Logits::full;
  }
  PagedDecoder(const PagedDecoder&) = delete;
  PagedDecoder& operator=(const PagedDecoder&) = delete;
  ~PagedDecoder() override { step_.give_back(std::move(state_)); }

  Tensor begin(const TensorMap& prompts) override {
    check_prompts(prompts);
    const TensorMap whole = first_step(graphs_, prompts);
    const Tensor& tokens = whole.at(growing_);
    step_.fill(*state_, whole, row_count(tokens));
    feed_.clear();
    if (whole.contains(kMask)) feed_[kMask] = whole.at(kMask);
    for (int64_t first = 0;; first += kPromptPart) {
      const int64_t end = std::min(first + kPromptPart, tokens.shape()[1]);
      feed_[growing_] = columns_of(tokens, first, end);
      if (mask_grows()) feed_[kMask] = columns_of(whole.at(kMask), 0, end);
      Tensor logits = step_.run(*state_, feed_);
      if (end == tokens.shape()[1]) return logits;
    }
  }

  Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) override {
    state_->own.follow(parents);
    state_->encoded.follow(parents);
    feed_[growing_] = Tensor::copy(DType::i64, {std::ssize(tokens), 1}, tokens.data());
    if (feed_.contains(kMask)) feed_[kMask] = gather_rows(feed_[kMask], parents);
    if (mask_grows())
      feed_[kMask] = extend_rows(feed_[kMask], std::vector(tokens.size(), Tokens{1}));
    return step_.run(*state_, feed_);
  }

 private:
  bool mask_grows() const { return !graphs_.encoder && feed_.contains(kMask); }

  PagedStep& step_;
  const DecoderGraphs& graphs_;
  std::string growing_;
  std::unique_ptr<StepState> state_;
  TensorMap feed_;
};

class PagedTextModel final : public TextModel {
 public:
  PagedTextModel(std::unique_ptr<PagedStep> step, DecoderGraphs graphs)
      : step_(std::move(step)), graphs_(std::move(graphs)) {}

  std::unique_ptr<Decoder> decoder(Logits logits) override {
    return std::make_unique<PagedDecoder>(*step_, graphs_, logits);
  }

 private:
  std::unique_ptr<PagedStep> step_;
  DecoderGraphs graphs_;
};

}  // namespace

std::unique_ptr<PagedStep> PagedStep::open(MappedModel file, const Settings& settings) {
  Model& step = file.model;
  const auto is_past = [](const ValueInfo& input) { return input.name.starts_with(kPast); };
  if (std::ranges::none_of(step.graph.inputs, is_past)) return nullptr;
  validate<InputError>(step, "the model is not valid", "Export it again.");
  auto caches = fuse_cached_attention(step);
  if (!caches || !is_usual_step(step.graph, *caches)) return nullptr;
  // Other nodes' types would only help to take a part of it.
  Partition parts = partition(std::move(step), [](const auto&) { return ValueTypes(); });
  if (parts.rest) return nullptr;
  file.model = std::move(parts.regions.front());
  return std::make_unique<PagedStep>(std::move(file), std::move(*caches), settings);
}

PagedStep::PagedStep(MappedModel step, StepCaches caches, const Settings& settings)
    : caches_(std::move(caches)),
      program_(std::move(step.model), best_kernel_set(), 0, step.release_pages),
      threads_(settings) {}

bool PagedStep::has_usual_outputs() const {
  const auto comes_back = [](const CacheInputs& layer) {
    return std::ranges::equal(layer.inputs, layer.outputs, {}, present_of);
  };
  return program_.outputs().front().name == kLogits && std::ranges::all_of(caches_.own, comes_back);
}

std::unique_ptr<StepState> PagedStep::take_state() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    return std::make_unique<StepState>(
        StepState{PagedCache(heads_of(caches_.own)), PagedCache(heads_of(caches_.encoded))});
  }
  std::unique_ptr<StepState> state = std::move(idle_.back());
  idle_.pop_back();
  return state;
}

void PagedStep::give_back(std::unique_ptr<StepState> state) {
  const std::scoped_lock lock(mutex_);
  if (state->own.bytes() + state->encoded.bytes() <= kMostIdleBytes)
    idle_.push_back(std::move(state));
}

void PagedStep::fill(StepState& state, const TensorMap& inputs, size_t sequences) {
  threads_.with_team([&](Team& team) {
    fill_cache(state.own, caches_.own, inputs, sequences, team);
    fill_cache(state.encoded, caches_.encoded, inputs, sequences, team);
  });
}

// Of a cache's tensor, only the shape is read.
Tensor PagedStep::run(StepState& state, const TensorMap& inputs, std::span<StepTime> times) {
  std::vector<Tensor> ordered;
  for (const ValueInfo& input : program_.inputs()) {
    if (input.name.starts_with(kPast) || input.name.starts_with(kCross)) {
      const PagedCache& cache = input.name.starts_with(kPast) ? state.own : state.encoded;
      const std::vector<Dim>& dims = input.shape.value();
      const CachedHeads heads{static_cast<size_t>(dims[1].size), static_cast<size_t>(dims[3].size)};
      ordered.push_back(Tensor::view(DType::f32, cache_shape(cache, heads, false), this, nullptr));
    } else {
      ordered.push_back(input_named(inputs, input.name));
    }
  }
  state.own.extend(static_cast<size_t>(inputs.at(growing_input(inputs)).shape().at(1)));
  return threads_.with_team(
      [&](Team& team) { return program_.run(ordered, team, times, &state).front(); });
}

std::vector<Kernel> PagedStep::kernels(const TensorMap& inputs, size_t timed_calls) {
  constexpr size_t kWarmUps = 2;
  const std::unique_ptr<StepState> state = take_state();
  std::vector<StepTime> times(timed_calls > 0 ? program_.step_count() : 0);
  for (size_t call = 0; timed_calls > 0 && call < kWarmUps + timed_calls; ++call) {
    fill(*state, inputs, row_count(inputs.at(growing_input(inputs))));
    run(*state, inputs, call < kWarmUps ? std::span<StepTime>() : times);
  }
  std::vector<Kernel> kernels;
  append_steps(program_, times, timed_calls, kernels);
  return kernels;
}

std::unique_ptr<TextModel> paged_text_model(std::unique_ptr<PagedStep> step, DecoderGraphs graphs) {
  return std::make_unique<PagedTextModel>(std::move(step), std::move(graphs));
}

}  // namespace burnish::engine
