#include "burnish/api/package.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/api/workshop.h"
#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/package/build.h"
#include "burnish/package/machines.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "burnish/runtime/feed.h"
#include "burnish/runtime/proxy.h"

namespace burnish {
namespace {

std::string title(const Variant& variant) {
  return printable(strf("'{}' on {}", variant.name, variant.runtime));
}

// One line without a closing full stop.
std::string clause(const std::string& message) {
  std::string line = printable(message);
  if (line.ends_with('.')) line.pop_back();
  return line;
}

// Fills the state from its folder. No runtime's library is loaded yet.
void open_variants(Package::State& state, std::optional<int> threads, int cores, const Host& host) {
  const Manifest& manifest = state.folder.manifest;
  const Component& component = manifest.components.front();
  state.inputs = component.inputs;
  state.outputs = component.outputs;
  state.report = manifest.machines.at(state.machine).report;
  state.call = component.call;
  state.generates = std::ranges::count(manifest.features, kGeneration) > 0;
  for (const auto& [name, path] : component.side_files) {
    state.side_files[name] = state.folder.path / path;
  }

  std::map<std::string, std::shared_ptr<Runtime>> runtimes;
  const auto known = all_runtime_names();
  for (const Variant& stored : variants_of(manifest, state.machine)) {
    LoadedVariant variant{stored, state.folder.path / stored.files.front()};
    for (const std::string& path : stored.files) variant.bytes += manifest.files.at(path).bytes;
    if (!stored.encoder.empty()) variant.encoder_model = state.folder.path / stored.encoder.front();
    variant.settings.threads = std::min(threads.value_or(stored.settings.threads), cores);
    if (stored.settings.streams > 1) {
      const int threads_each = stored.settings.threads / stored.settings.streams;
      variant.settings.streams = std::max(variant.settings.threads / threads_each, 1);
    }

    auto& runtime = runtimes[stored.runtime];
    if (!runtime && std::ranges::count(known, stored.runtime) > 0) {
      runtime = make_runtime(stored.runtime, host.libraries);
    }
    state.slots.emplace_back(std::make_unique<Package::State::Slot>())->runtime = runtime;
    state.variants.push_back(std::move(variant));
  }
}

// Keeps no cache between calls, so that threads can share it.
class NextToken final : public Session {
 public:
  explicit NextToken(DecoderGraphs graphs) : graphs_(std::move(graphs)) {}
  TensorMap run(const TensorMap& inputs) override { return make_decoder(graphs_)->run(inputs); }

 private:
  DecoderGraphs graphs_;
};

Session& session_of(Package::State& state, size_t index) {
  const LoadedVariant& variant = state.variants[index];
  Package::State::Slot& slot = *state.slots[index];
  const std::scoped_lock lock(slot.mutex);
  if (slot.session) return *slot.session;
  if (std::error_code error; !fs::exists(variant.model, error)) {
    throw InputError(strf("{} was removed after its package was loaded.\nLoad the package again.",
                          variant.model.string()));
  }
  if (state.generates) {
    slot.graphs =
        open_graphs(*slot.runtime, variant.model, variant.encoder_model, variant.settings);
    slot.session = std::make_unique<NextToken>(slot.graphs);
  } else {
    slot.session = slot.runtime->prepare(variant.model, variant.settings);
  }
  return *slot.session;
}

// `elsewhere` says how this machine differs from the one that verified the variant.
std::string probe_fault(Package::State& state, size_t index, const std::string& elsewhere) {
  const LoadedVariant& variant = state.variants[index];
  if (!variant.probe) return strf("it was verified {}, and has no probe to check it by", elsewhere);
  try {
    const TensorMap inputs = probe_inputs(*variant.probe, state.inputs);
    const auto mismatch = probe_mismatch(*variant.probe, session_of(state, index).run(inputs));
    if (!mismatch) return "";
    return strf("it was verified {}, and answers differently here ({})", elsewhere, *mismatch);
  } catch (const Error& error) {
    return strf("it was verified {}, and fails here ({})", elsewhere, clause(error.what()));
  }
}

// Why a variant cannot serve on this machine; empty if it can.
std::string variant_fault(Package::State& state, size_t index, const Hardware& hardware) {
  const LoadedVariant& variant = state.variants[index];
  const auto& runtime = state.slots[index]->runtime;
  auto unknown = unknown_features(variant.features);
  if (!runtime) unknown.push_back(variant.runtime);
  if (!unknown.empty()) {
    return strf("it needs {}, which this version does not have (upgrade Burnish)",
                quoted_list(unknown));
  }
  const Availability availability = runtime->availability();
  if (!availability.available) {
    return strf("its runtime is unavailable ({})", clause(availability.reason));
  }
  if (std::ranges::count(availability.precisions, variant.settings.precision) == 0) {
    return strf("this processor does not compute in {}", variant.settings.precision);
  }

  if (index + 1 == state.variants.size()) return "";
  if (!same_kernels(variant.hardware, hardware)) {
    return probe_fault(state, index,
                       strf("on another kind of processor ({})", variant.hardware.processor));
  }
  if (variant.runtime_version != availability.version) {
    return probe_fault(
        state, index,
        strf("with version {}, not {}", variant.runtime_version, availability.version));
  }
  return "";
}

std::string faults_of(const std::vector<LoadedVariant>& variants) {
  std::vector<std::string> faults;
  for (const LoadedVariant& variant : variants) {
    if (!variant.skipped.empty()) faults.push_back(title(variant) + ": " + variant.skipped);
  }
  return join(faults, "; ");
}

void warn_of_fallbacks(const std::vector<LoadedVariant>& variants, const Host& host) {
  for (auto variant = variants.begin(); variant != variants.end(); ++variant) {
    if (variant->skipped.empty()) continue;
    const auto next = std::find_if(
        variant, variants.end(), [](const LoadedVariant& other) { return other.skipped.empty(); });
    const std::string sequel =
        next == variants.end()
            ? "Shapes that no other variant takes will be refused"
            : strf("Using {} instead; optimize the model on this machine for full speed",
                   title(*next));
    warn(host, strf("{} is not used: {}. {}.", title(*variant), variant->skipped, sequel));
  }
}

bool takes(const Variant& variant, const TensorMap& feed) {
  if (!variant.settings.shape_ranges.empty()) {
    std::map<std::string, Shape> shapes;
    for (const auto& [name, tensor] : feed) shapes[name] = tensor.shape();
    if (!within_ranges(variant.settings, shapes)) return false;
  }
  return std::ranges::all_of(variant.accepts, [&](const ValueInfo& input) {
    return accepts(input, feed.at(input.name).shape());
  });
}

}  // namespace

size_t variant_for(const Package::State& state, const TensorMap& feed) {
  for (size_t i = 0; i < state.variants.size(); ++i) {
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

TensorMap Package::run(const TensorMap& inputs) const {
  const TensorMap feed = checked_feed(state_->inputs, inputs);
  const size_t chosen = variant_for(*state_, feed);
  return session_of(*state_, chosen).run(feed);
}

TensorMap run_variant(const Package& package, size_t index, const TensorMap& inputs) {
  Package::State& state = package.state();
  const LoadedVariant& variant = state.variants.at(index);
  if (!variant.skipped.empty()) {
    throw Unsupported(strf("{} is not used: {}.", title(variant), variant.skipped));
  }
  return session_of(state, index).run(checked_feed(variant.accepts, inputs));
}

void require_variants(const Package::State& state, std::string_view done) {
  if (!state.variants.empty()) return;
  throw Unsupported(
      strf("the package cannot be {}, as it has no verified ONNX version: {}.\nChange that part of "
           "the model and optimize it again, or use the package while it is in memory.",
           done, printable(state.export_failure)));
}

void require_one_call(const Package::State& state, std::string_view done) {
  require_variants(state, done);
  if (!state.generates) return;
  throw Unsupported(
      strf("a package that generates text cannot be {}.\nSee its report, or "
           "optimize the model again on this machine.",
           done));
}

std::unique_ptr<Session> open_decoder(const Package& package) {
  Package::State& state = package.state();
  require_variants(state, "run");
  if (!state.generates) throw InternalError("the package has no decoder.");
  const auto usable = std::ranges::find(state.variants, "", &LoadedVariant::skipped);
  const auto index = static_cast<size_t>(usable - state.variants.begin());
  session_of(state, index);
  return make_decoder(state.slots[index]->graphs);
}

const std::vector<ValueInfo>& Package::inputs() const { return state_->inputs; }

const std::vector<ValueInfo>& Package::outputs() const { return state_->outputs; }

std::string Package::report() const { return state_->report; }

std::string Package::summary() const { return report_text(Json::parse(state_->report)); }

Package make_package(const Result& result, const SideFiles& side_files, const Host& host,
                     const FrameworkModel* framework, const std::string& call) {
  const auto in_worker = [&](const std::string& name) { return worker_for(name, host); };
  auto state = std::make_shared<Package::State>();
  state->call = call;
  if (framework) {
    state->call = framework->call;
    const Candidate& winner = result.candidates[result.winner];
    for (const FrameworkRunner& runner : framework->runners) {
      if (runner.runtime->name() != winner.runtime || framework->generation) continue;
      state->live = runner.runtime->prepare("", winner.settings);
    }
  }
  if (result.shipped.empty()) {
    state->inputs = result.inputs;
    state->outputs = result.outputs;
    state->report = json_text(report_json(result));
    state->export_failure = result.export_failure;
    return Package(std::move(state));
  }
  const fs::path folder = fs::canonical(state->scratch.emplace().path()) / "package";
  state->folder = build_package(
      result, folder, {.side_files = side_files, .call = state->call, .runtime = in_worker});
  return open_new_package(std::move(state), host);
}

Package open_new_package(std::shared_ptr<Package::State> state, const Host& host) {
  open_variants(*state, std::nullopt, this_hardware().cores, host);
  return Package(std::move(state));
}

Package load(const fs::path& folder, const LoadOptions& options, const Host& host) {
  if (options.threads && *options.threads < 1) {
    throw InputError(strf("threads is {}.\nGive 1 or more.", *options.threads));
  }
  auto state = std::make_shared<Package::State>();
  state->folder = read_package(folder);
  return open_package(std::move(state), options, host, folder.string());
}

Package load_quietly(const fs::path& folder, Host host) {
  host.warn = [](const std::string&) {};
  return load(folder, {}, host);
}

Package open_package(std::shared_ptr<Package::State> state, const LoadOptions& options,
                     const Host& host, const std::string& name) {
  const Hardware hardware = this_hardware();
  state->machine = choose_machine(state->folder.manifest, options.machine, hardware, [&] {
    return make_runtime(kCuda, host.libraries)->availability().available;
  });
  if (options.threads > hardware.cores) {
    warn(host, strf("{} threads were asked for; using {}, one for each usable core.",
                    *options.threads, hardware.cores));
  }
  open_variants(*state, options.threads, hardware.cores, host);

  bool usable = false;
  for (size_t i = 0; i < state->variants.size(); ++i) {
    std::string& skipped = state->variants[i].skipped;
    skipped = printable(variant_fault(*state, i, hardware));
    if (!skipped.empty()) {
      state->slots[i]->session.reset();
      state->slots[i]->graphs = {};
    }
    usable = usable || skipped.empty();
  }
  if (!usable) {
    throw Unsupported(
        strf("{} has no variant that works here: {}.\nRun 'burnish doctor' to see the runtimes.",
             name, faults_of(state->variants)));
  }
  warn_of_fallbacks(state->variants, host);
  return Package(std::move(state));
}

}  // namespace burnish
