#include "burnish/api/package.h"

#include <algorithm>

#include "burnish/api/check_variants.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/serving.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/package/build.h"
#include "burnish/package/machines.h"
#include "burnish/report/printable.h"

namespace burnish {
namespace {

// These take one range over all that they are given. Inside a Scan, that is one sample.
size_t count_shared_ranges(const fs::path& model) {
  if (model.empty()) return 0;
  try {
    return static_cast<size_t>(std::ranges::count_if(
        read_onnx(model).graph.nodes,
        [](const Node& node) { return node.op.starts_with("DynamicQuantize"); }));
  } catch (const InputError&) {
    // Its runtime will refuse it, which costs only that variant.
    return 0;
  }
}

// A source that was quantized so answers that way itself.
bool mixes_samples(const LoadedVariant& variant, const LoadedVariant& lossless) {
  if (variant.lossless || traits_of(variant.runtime).library.empty() ||
      !unknown_features(variant.features).empty()) {
    return false;
  }
  const auto count = [](const LoadedVariant& which) {
    return count_shared_ranges(which.model) + count_shared_ranges(which.encoder_model);
  };
  const size_t own = count(variant);
  return own > 0 && own > count(lossless);
}

// Fills the state from one machine of its folder. No runtime's library is loaded yet.
void open_variants(Package::State& state, size_t machine, int cores, const Host& host) {
  const Manifest& manifest = state.folder.manifest;
  const Component& component = manifest.components.front();
  state.inputs = component.inputs;
  state.outputs = component.outputs;
  state.report = manifest.machines.at(machine).report;
  state.call = component.call;
  state.generates = manifest.has_feature(kGeneration);
  for (const auto& [name, path] : component.side_files) {
    state.side_files[name] = state.folder.path / path;
  }

  state.libraries = host.libraries;
  for (const Variant& stored : variants_of(manifest, machine)) {
    LoadedVariant variant{stored, state.folder.path / stored.files.front()};
    if (!stored.encoder.empty()) variant.encoder_model = state.folder.path / stored.encoder.front();
    variant.settings.threads =
        std::min(state.options.threads.value_or(stored.settings.threads), cores);
    if (stored.settings.streams > 1) {
      const int threads_each = stored.settings.threads / stored.settings.streams;
      variant.settings.streams = std::max(variant.settings.threads / threads_each, 1);
    }
    state.variants.push_back(std::move(variant));
  }
  for (LoadedVariant& variant : state.variants)
    variant.mixes_samples = mixes_samples(variant, state.variants.back());
}

}  // namespace

Package::State::State() = default;

Package::State::~State() = default;

std::string variant_title(const Variant& variant, const std::string& runtime) {
  return printable(strf("'{}' on {}", variant.name, runtime.empty() ? variant.runtime : runtime));
}

void require_variants(const Package::State& state, std::string_view done) {
  if (!state.variants.empty()) return;
  throw Unsupported(
      strf("the package cannot be {}, as it has no verified ONNX version: {}.\nChange that part of "
           "the model and optimize it again, or use the package while it is in memory.",
           done, printable(state.export_failure)));
}

const std::vector<ValueInfo>& Package::inputs() const { return state_->inputs; }

const std::vector<ValueInfo>& Package::outputs() const { return state_->outputs; }

std::string Package::report() const { return json_text(state_->report.json); }

std::string Package::summary() const { return report_text(state_->report); }

Package make_package(const Result& result, const SideFiles& side_files, const Host& host,
                     const FrameworkModel* framework, const std::string& call) {
  const auto in_worker = [&](const std::string& name) { return make_worker(name, host.libraries); };
  auto state = std::make_shared<Package::State>();
  if (const std::string& text = framework ? framework->call : call; !text.empty())
    Json::parse(text).get_to(state->call);
  if (framework) {
    const Candidate& winner = result.candidates[result.winner];
    for (const FrameworkRunner& runner : framework->runners) {
      if (runner.runtime->name() != winner.runtime || framework->generation) continue;
      state->live = runner.runtime->prepare("", winner.settings);
    }
  }
  if (result.shipped.empty()) {
    state->inputs = result.inputs;
    state->outputs = result.outputs;
    state->report = search_report(result);
    state->export_failure = result.export_failure;
    return Package(std::move(state));
  }
  state->folder =
      build_package(result, state->new_folder(),
                    {.side_files = side_files, .call = state->call, .runtime = in_worker});
  return open_new_package(std::move(state), host);
}

Package open_new_package(std::shared_ptr<Package::State> state, const Host& host) {
  state->folder.is_fresh = true;
  state->options.machine = state->folder.manifest.machines.front().name;
  open_variants(*state, 0, this_hardware().cores, host);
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
  state->options = options;
  const size_t machine = choose_machine(state->folder.manifest, options.machine, hardware, [&] {
    const ForkDelay delay;
    return serving_runtime(kCuda, host.libraries)->availability().available;
  });
  if (options.threads > hardware.cores) {
    warn(host, strf("{} threads were asked for; using {}, one for each usable core.",
                    *options.threads, hardware.cores));
  }
  open_variants(*state, machine, hardware.cores, host);
  check_variants(*state, hardware, host, name);
  return Package(std::move(state));
}

}  // namespace burnish
