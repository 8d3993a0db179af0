#include "burnish/api/serving.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <numeric>

#include "burnish/api/check_variants.h"
#include "burnish/base/format.h"
#include "burnish/generation/rows.h"
#include "burnish/runtime/text_sessions.h"

namespace burnish {
namespace {

bool narrows(const Variant& variant) { return traits_of(variant.runtime).narrows_types; }

const fs::path& model_file(const LoadedVariant& variant) {
  if (std::error_code error; fs::exists(variant.model, error)) return variant.model;
  throw InputError(strf("{} was removed after its package was loaded.\nLoad the package again.",
                        variant.model.string()));
}

std::shared_ptr<TextModel> open_variant_text(const LoadedVariant& variant, Runtime& runtime) {
  return runtime.open_text(model_file(variant), variant.encoder_model, variant.settings);
}

bool has_several_samples(const std::vector<ValueInfo>& inputs, const TensorMap& feed) {
  return std::ranges::any_of(sample_inputs(inputs), [&](const ValueInfo& input) {
    const Shape& shape = feed.at(input.name).shape();
    return !shape.empty() && shape.front() > 1;
  });
}

size_t first_to_take(Package::State& state, size_t from, const TensorMap& feed) {
  for (size_t i = from; i < state.variants.size(); ++i) {
    if (i >= state.unchecked_from) check_later_variants(state);
    if (state.variants[i].skipped.empty() && takes(state.variants[i], feed)) return i;
  }
  std::vector<std::string> shapes;
  for (const auto& [name, tensor] : feed) shapes.push_back(strf("'{}' {}", name, describe(tensor)));
  const std::string faults = faults_of(state.variants);
  throw Unsupported(
      strf("no variant that works here takes {}{}.\nOptimize the model on this machine, with "
           "samples of these shapes.",
           join(shapes), faults.empty() ? "" : "; " + faults));
}

// `run` is given a place among the sessions. What a narrowing runtime refuses goes to the
// reference.
template <typename Run>
auto serve(Package::State& state, size_t index, const Run& run) {
  const ForkDelay delay;
  Sessions& sessions = state.sessions.get(state);
  if (!narrows(state.variants[index])) return run(sessions, index);
  const size_t last = state.variants.size() - 1;
  const size_t reference = state.variants[last].runtime == kReferenceRuntime ? last : last + 1;
  try {
    return run(sessions, index);
  } catch (const RuntimeFailure&) {
    if (!sessions.runtime(reference)->availability().available) throw;
  }
  return run(sessions, reference);
}

TensorMap serve_call(Package::State& state, size_t from, const TensorMap& inputs) {
  const TensorMap feed = feed_for(state, inputs);
  return serve(state, first_to_take(state, from, feed),
               [&](Sessions& sessions, size_t index) { return sessions.session(index).run(feed); });
}

// It keeps the sequences, so that any variant can take over at any step by beginning with them.
class RoutedDecoder final : public Decoder {
 public:
  RoutedDecoder(Package package, Logits logits) : package_(std::move(package)), logits_(logits) {}

  Tensor begin(const TensorMap& prompts) override {
    check_prompts(prompts);
    prompts_ = prompts;
    origins_.resize(row_count(prompts.begin()->second));
    std::iota(origins_.begin(), origins_.end(), 0);
    added_.assign(origins_.size(), {});
    variant_ = 0;
    return route({}, {});
  }

  Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) override {
    std::vector<size_t> origins;
    std::vector<Tokens> added;
    for (size_t i = 0; i < parents.size(); ++i) {
      origins.push_back(origins_.at(parents[i]));
      added.emplace_back(added_[parents[i]]).push_back(tokens[i]);
    }
    origins_ = std::move(origins);
    added_ = std::move(added);
    return route(parents, tokens);
  }

 private:
  struct Current {
    size_t index = SIZE_MAX;  // among the sessions
    std::unique_ptr<Decoder> decoder;
  };

  bool grows(const std::string& name) const {
    return name == kDecoderTokens || !prompts_.contains(kDecoderTokens);
  }

  // The sequences without their values.
  TensorMap shapes() const {
    TensorMap shapes;
    for (const auto& [name, tensor] : prompts_) {
      Shape shape = tensor.shape();
      shape[0] = std::ssize(origins_);
      if (grows(name)) shape[1] += std::ssize(added_.front());
      shapes[name] = Tensor::view(tensor.dtype(), std::move(shape), nullptr, nullptr);
    }
    return shapes;
  }

  TensorMap sequences() const {
    if (added_.front().empty()) return prompts_;
    const std::vector ones(added_.size(), Tokens(added_.front().size(), 1));
    TensorMap sequences;
    for (const auto& [name, tensor] : prompts_) {
      Tensor& own = sequences[name] = gather_rows(tensor, origins_);
      if (grows(name)) own = extend_rows(own, name == kMask ? ones : added_);
    }
    return sequences;
  }

  Tensor route(std::span<const size_t> parents, std::span<const int64_t> tokens) {
    Package::State& state = package_.state();
    variant_ = first_to_take(state, variant_, shapes());
    try {
      return serve(state, variant_, [&](Sessions& sessions, size_t index) {
        Current& current = current_.get();
        if (current.index != index) {
          current = {index, sessions.text(index).decoder(logits_)};
        } else if (!parents.empty()) {
          return current.decoder->advance(parents, tokens);
        }
        return current.decoder->begin(sequences());
      });
    } catch (const RuntimeFailure&) {
      refuse_if_too_long();
      throw;
    }
  }

  // Some models go on past the positions that they were trained with, so only a failure tells.
  void refuse_if_too_long() const {
    const Json config = package_.state().call.json.value("config", Json::object());
    const int64_t positions = config.value("max_position_embeddings", INT64_MAX);
    for (const auto& [name, tensor] : shapes()) {
      if (tensor.dtype() != DType::i64 || tensor.shape()[1] <= positions) continue;
      throw InputError(
          strf("the text has reached {} tokens, and the model has {} positions.\nShorten the "
               "prompt, or ask for fewer new tokens.",
               tensor.shape()[1], positions));
    }
  }

  Package package_;
  Logits logits_;
  TensorMap prompts_;
  std::vector<size_t> origins_;  // by sequence: its row of the prompts
  std::vector<Tokens> added_;
  size_t variant_ = 0;
  PerProcess<Current> current_;
};

}  // namespace

// OpenVINO's threads and a GPU's driver belong to the whole process, and a forked child cannot
// start them again.
std::shared_ptr<Runtime> serving_runtime(const std::string& name, const Libraries& libraries) {
  static std::atomic<unsigned> first_user = UINT_MAX;
  if (traits_of(name).restarts_after_fork) return make_runtime(name, libraries);
  unsigned nobody = UINT_MAX;
  first_user.compare_exchange_strong(nobody, fork_depth());
  if (first_user == fork_depth()) return make_runtime(name, libraries);
  return serving_worker(name, traits_of(name), library_for(name, libraries));
}

LoadedVariant reference_variant(const Package::State& state) {
  LoadedVariant variant = state.variants.back();
  variant.runtime = kReferenceRuntime;
  variant.settings = {.threads = variant.settings.threads};
  return variant;
}

std::unique_ptr<Session> prepare_variant(const Package::State& state, const LoadedVariant& variant,
                                         Runtime& runtime) {
  if (state.generates) return next_token_session(open_variant_text(variant, runtime));
  return runtime.prepare(model_file(variant), variant.settings);
}

Sessions::Sessions(const Package::State& state) : state_(state), slots_(state.variants.size() + 1) {
  std::map<std::string, std::shared_ptr<Runtime>> runtimes;
  const auto known = all_runtime_names();
  for (size_t i = 0; i < slots_.size(); ++i) {
    const std::string name =
        i < state.variants.size() ? state.variants[i].runtime : kReferenceRuntime;
    auto& runtime = runtimes[name];
    if (!runtime && std::ranges::count(known, name) > 0)
      runtime = serving_runtime(name, state.libraries);
    slots_[i].runtime = runtime;
  }
}

Session& Sessions::session(size_t index) {
  Slot& slot = slots_[index];
  const std::scoped_lock lock(slot.mutex);
  if (slot.session) return *slot.session;
  if (!slot.refusal.empty()) throw RuntimeFailure(slot.refusal);
  const LoadedVariant variant =
      index < state_.variants.size() ? state_.variants[index] : reference_variant(state_);
  try {
    if (state_.generates) slot.text = open_variant_text(variant, *slot.runtime);
    slot.session =
        slot.text ? next_token_session(slot.text) : prepare_variant(state_, variant, *slot.runtime);
  } catch (const RuntimeFailure& failure) {
    if (narrows(variant)) slot.refusal = failure.what();
    throw;
  }
  return *slot.session;
}

TextModel& Sessions::text(size_t index) {
  session(index);
  return *slots_[index].text;
}

void Sessions::close(size_t index) {
  const std::scoped_lock lock(slots_[index].mutex);
  slots_[index].session.reset();
  slots_[index].text.reset();
}

void Sessions::serve_by_reference(size_t index) {
  close(index);
  slots_[index].runtime = slots_.back().runtime;
  slots_[index].refusal.clear();
}

std::string faults_of(const std::vector<LoadedVariant>& variants) {
  std::vector<std::string> faults;
  for (const LoadedVariant& variant : variants) {
    if (!variant.skipped.empty()) faults.push_back(variant_title(variant) + ": " + variant.skipped);
  }
  return join(faults, "; ");
}

std::vector<ValueInfo> sample_inputs(std::vector<ValueInfo> inputs) {
  std::erase_if(inputs, [](const ValueInfo& input) { return input.shape && input.shape->empty(); });
  const auto is_fixed = [](const ValueInfo& input) {
    return input.shape && input.shape->front().is_fixed();
  };
  if (!std::ranges::all_of(inputs, is_fixed)) std::erase_if(inputs, is_fixed);
  return inputs;
}

bool takes(const LoadedVariant& variant, const TensorMap& feed) {
  if (variant.mixes_samples && has_several_samples(variant.accepts, feed)) return false;
  if (!variant.settings.shape_ranges.empty() && !within_ranges(variant.settings, shapes_of(feed)))
    return false;
  return std::ranges::all_of(variant.accepts, [&](const ValueInfo& input) {
    return accepts(input, feed.at(input.name).shape());
  });
}

size_t variant_for(Package::State& state, const TensorMap& feed) {
  return first_to_take(state, 0, feed);
}

TensorMap Package::run(const TensorMap& inputs) const {
  require_variants(*state_, "run");
  return serve_call(*state_, 0, inputs);
}

TensorMap run_variant(const Package& package, size_t index, const TensorMap& inputs) {
  check_later_variants(package.state());
  const LoadedVariant& variant = package.state().variants.at(index);
  if (!variant.skipped.empty()) {
    throw Unsupported(strf("{} is not used: {}.", variant_title(variant), variant.skipped));
  }
  return serve_call(package.state(), index, inputs);
}

std::unique_ptr<Decoder> open_decoder(const Package& package, Logits logits) {
  require_variants(package.state(), "run");
  if (!package.state().generates) throw InternalError("the package has no decoder.");
  return std::make_unique<RoutedDecoder>(package, logits);
}

}  // namespace burnish
