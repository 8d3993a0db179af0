#include "burnish/api/serving.h"

#include <algorithm>
#include <atomic>
#include <climits>

#include "burnish/api/check_variants.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

bool narrows(const Variant& variant) { return traits_of(variant.runtime).narrows_types; }

// Keeps no cache between calls, so that threads can share it.
class NextToken final : public Session {
 public:
  explicit NextToken(DecoderGraphs graphs) : graphs_(std::move(graphs)) {}
  TensorMap run(const TensorMap& inputs) override { return make_decoder(graphs_)->run(inputs); }
  const DecoderGraphs& graphs() const { return graphs_; }

 private:
  DecoderGraphs graphs_;
};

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
TensorMap serve(Package::State& state, size_t index, const Run& run) {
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

// A decoder takes whole sequences, so any variant can take over at any step.
class RoutedDecoder final : public Session {
 public:
  explicit RoutedDecoder(Package package) : package_(std::move(package)) {}

  TensorMap run(const TensorMap& inputs) override {
    Package::State& state = package_.state();
    return serve(state, variant_for(state, inputs), [&](Sessions& sessions, size_t index) {
      std::unique_ptr<Session>& decoder = decoders_.get()[index];
      if (!decoder) decoder = make_decoder(sessions.graphs(index));
      return decoder->run(inputs);
    });
  }

 private:
  Package package_;
  PerProcess<std::map<size_t, std::unique_ptr<Session>>> decoders_;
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
  if (std::error_code error; !fs::exists(variant.model, error)) {
    throw InputError(strf("{} was removed after its package was loaded.\nLoad the package again.",
                          variant.model.string()));
  }
  if (!state.generates) return runtime.prepare(variant.model, variant.settings);
  return std::make_unique<NextToken>(
      open_graphs(runtime, variant.model, variant.encoder_model, variant.settings));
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
    slot.session = prepare_variant(state_, variant, *slot.runtime);
  } catch (const RuntimeFailure& failure) {
    if (narrows(variant)) slot.refusal = failure.what();
    throw;
  }
  return *slot.session;
}

const DecoderGraphs& Sessions::graphs(size_t index) {
  return dynamic_cast<NextToken&>(session(index)).graphs();
}

void Sessions::close(size_t index) {
  const std::scoped_lock lock(slots_[index].mutex);
  slots_[index].session.reset();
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
  if (!variant.settings.shape_ranges.empty()) {
    std::map<std::string, Shape> shapes;
    for (const auto& [name, tensor] : feed) shapes[name] = tensor.shape();
    if (!within_ranges(variant.settings, shapes)) return false;
  }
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

std::unique_ptr<Session> open_decoder(const Package& package) {
  require_variants(package.state(), "run");
  if (!package.state().generates) throw InternalError("the package has no decoder.");
  return std::make_unique<RoutedDecoder>(package);
}

}  // namespace burnish
