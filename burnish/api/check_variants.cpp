#include "burnish/api/check_variants.h"

#include <algorithm>

#include "burnish/api/job_resources.h"
#include "burnish/api/serving.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"

namespace burnish {
namespace {

// Empty if the variant can be run here.
std::string why_unavailable(const LoadedVariant& variant, Runtime* runtime) {
  auto unknown = unknown_features(variant.features);
  if (!runtime) unknown.push_back(variant.runtime);
  if (!runtime || !unknown.empty()) {
    return strf("it needs {}, which this version does not have (upgrade Burnish)",
                quoted_list(unknown));
  }
  const Availability availability = runtime->availability();
  if (!availability.available) {
    return strf("its runtime is unavailable ({})", as_clause(printable(availability.reason)));
  }
  if (std::ranges::count(availability.precisions, variant.settings.precision) == 0) {
    return strf("this processor does not compute in {}", variant.settings.precision);
  }
  return "";
}

// How the machine that verified the variant differs from this one; empty if it does not.
std::string elsewhere(const LoadedVariant& variant, Runtime& runtime, const Hardware& hardware) {
  if (!same_kernels(variant.hardware, hardware))
    return strf("on another kind of processor ({})", variant.hardware.processor);
  const std::string version = runtime.availability().version;
  if (variant.runtime_version == version) return "";
  return strf("with version {}, not {}", variant.runtime_version, version);
}

// What follows "it was verified elsewhere, and". Empty if the variant answers as the probe says.
std::string probe_fault(Package::State& state, size_t index, const Probe& probe) {
  try {
    Session& session = state.sessions.get(state).session(index);
    const auto mismatch = probe_mismatch(probe, session.run(probe_inputs(probe, state.inputs)));
    return mismatch ? strf("answers differently here ({})", *mismatch) : "";
  } catch (const Error& error) {
    return strf("fails here ({})", as_clause(printable(error.what())));
  }
}

// Nothing if there is no answer to synthetic input.
std::optional<Probe> probe_of(Package::State& state, const LoadedVariant& reference) {
  Probe probe{.shapes = state.report.typical_shapes};
  try {
    Runtime& runtime = *state.sessions.get(state).runtime(state.variants.size());
    const TensorMap inputs = probe_inputs(probe, state.inputs);
    probe.outputs =
        probe_outputs(probe.seed, prepare_variant(state, reference, runtime)->run(inputs));
  } catch (const Error&) {
    return std::nullopt;
  }
  return probe;
}

// The last variant has none to give way to. It is compared with its own model as ONNX Runtime runs
// it without rewrites, which takes its place if they differ. Returns a warning, or nothing.
std::string check_last_variant(Package::State& state, const std::string& where) {
  const size_t index = state.variants.size() - 1;
  LoadedVariant& last = state.variants[index];
  LoadedVariant plain = reference_variant(state);
  plain.settings.optimize = false;
  if (last.runtime == plain.runtime && !last.settings.optimize) return "";
  const std::optional<Probe> probe = probe_of(state, plain);
  const std::string fault = probe ? probe_fault(state, index, *probe) : "";
  if (fault.empty()) return "";
  std::string warning = strf(
      "{} is not used: it was verified {}, and {}. Using its model in {} without rewrites "
      "instead; optimize the model on this machine for full speed.",
      variant_title(last), where, fault, plain.runtime);
  plain.evidence = nullptr;
  last = std::move(plain);
  state.sessions.get(state).serve_by_reference(index);
  return warning;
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
                   variant_title(*next));
    warn(host, strf("{} is not used: {}. {}.", variant_title(*variant), variant->skipped, sequel));
  }
}

// Sets why the variant is skipped, if it is. Returns a warning, or nothing.
std::string check_variant(Package::State& state, size_t index, const Hardware& hardware) {
  Runtime* runtime = state.sessions.get(state).runtime(index);
  LoadedVariant& variant = state.variants[index];
  std::string fault = why_unavailable(variant, runtime);
  const std::string where = fault.empty() ? elsewhere(variant, *runtime, hardware) : "";
  if (!where.empty() && index + 1 == state.variants.size()) return check_last_variant(state, where);
  if (!where.empty()) {
    const bool can_tell = variant.probe && (variant.lossless || shows_rounding(*variant.probe));
    fault = can_tell ? probe_fault(state, index, *variant.probe) : "has no probe to check it by";
    if (!fault.empty()) fault = strf("it was verified {}, and {}", where, fault);
  } else if (fault.empty() && runtime->traits().delegates && variant.probe) {
    // The library that may run a part of it can have changed.
    fault = probe_fault(state, index, *variant.probe);
    if (!fault.empty()) fault = "it " + fault;
  }
  variant.skipped = printable(fault);
  return "";
}

}  // namespace

void check_later_variants(Package::State& state) {
  if (state.unchecked_from == SIZE_MAX) return;
  const ForkDelay delay;
  const std::scoped_lock lock(state.checking);
  const Hardware hardware = this_hardware();
  for (size_t i = state.unchecked_from; i < state.variants.size(); ++i) {
    check_variant(state, i, hardware);
    state.sessions.get(state).close(i);
  }
  state.unchecked_from = SIZE_MAX;
}

void check_variants(Package::State& state, const Hardware& hardware, const Host& host,
                    const std::string& name) {
  bool usable = false;
  std::string warning;
  for (size_t i = 0; i < state.variants.size() && i < state.unchecked_from; ++i) {
    const ForkDelay delay;
    warning = check_variant(state, i, hardware);
    const LoadedVariant& variant = state.variants[i];
    const bool serves_first = !usable && variant.skipped.empty();
    if (!serves_first) state.sessions.get(state).close(i);
    if (serves_first && traits_of(variant.runtime).delegates) state.unchecked_from = i + 1;
    usable = usable || serves_first;
  }
  if (!usable) {
    throw Unsupported(
        strf("{} has no variant that works here: {}.\nRun 'burnish doctor' to see the runtimes.",
             name, faults_of(state.variants)));
  }
  warn_of_fallbacks(state.variants, host);
  if (!warning.empty()) warn(host, warning);
}

}  // namespace burnish
