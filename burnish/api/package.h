#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "burnish/backends/backends.h"
#include "burnish/base/file.h"
#include "burnish/burnish.h"
#include "burnish/package/folder.h"
#include "burnish/runtime/fork.h"
#include "burnish/runtime/framework.h"

namespace burnish {

// A variant of the manifest, on this machine. Its threads and streams are those that it has here.
struct LoadedVariant : Variant {
  fs::path model;          // absolute
  std::string skipped;     // why run() does not use it; empty if it does
  fs::path encoder_model;  // absolute, or empty
  // It quantizes a whole call by one range, so it serves only single samples.
  bool mixes_samples = false;
};

class Sessions;

struct Package::State {
  State();
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  // For a package that was not loaded. It goes with the state.
  fs::path new_folder() { return fs::canonical(scratch.emplace().path()) / "package"; }

  bool has_input(std::string_view name) const {
    return std::ranges::count(inputs, name, &ValueInfo::name) > 0;
  }

  std::optional<SharedScratch> scratch;
  PackageFolder folder;

  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  // In order of preference. The last is lossless and takes every shape.
  std::vector<LoadedVariant> variants;
  // Those from this place on may be skipped or changed yet, by check_later_variants().
  std::atomic<size_t> unchecked_from = SIZE_MAX;
  std::mutex checking;
  SideFiles side_files;  // absolute
  Report report;
  CallConvention call;
  bool generates = false;

  // A framework's runner that won, for the framework's own package to take. It cannot be saved.
  std::unique_ptr<Session> live;
  std::string export_failure;  // why there is no variant, and so no folder

  LoadOptions options;  // that open it like this again
  Libraries libraries;
  PerProcess<Sessions> sessions;
};

// "'int8 static' on openvino", in its own runtime unless another is given.
std::string variant_title(const Variant& variant, const std::string& runtime = "");

// Writes Result::shipped as a complete package in a scratch folder, so the candidates' files may go
// afterwards. It runs each shipped variant once in a worker, for its probe. `call` is the JSON of a
// CallConvention, if the arguments are not named and no framework gives one.
Package make_package(const Result& result, const SideFiles& side_files, const Host& host,
                     const FrameworkModel* framework = nullptr, const std::string& call = "");

// For one whose winners are not to be run, so that what is wrong with them here is no news.
Package load_quietly(const fs::path& folder, Host host);

// Opens the variants of the machine that the options choose, of a state that has its folder.
// `name` stands for it in messages.
Package open_package(std::shared_ptr<Package::State> state, const LoadOptions& options,
                     const Host& host, const std::string& name);
// Those of the first machine, which were verified here just now.
Package open_new_package(std::shared_ptr<Package::State> state, const Host& host);

// As merge(). With `newest_first`, each package's newest machine comes straight from a search, and
// goes before the older ones of all.
Package merge_machines(const std::vector<Package>& packages, bool newest_first, const Host& host);

// Those that the report's gate and race had. Throws InputError if it needs a metric function.
OptimizeOptions options_made_with(const Report& report, const MetricFunction& function);

// Throws Unsupported if the package has only a framework's runner, and so cannot be `done`.
void require_variants(const Package::State& state, std::string_view done);

// A new decoder for a package that generates text. In each step it uses the first variant that
// takes the sequences' shapes.
std::unique_ptr<Decoder> open_decoder(const Package& package, Logits logits = Logits::usual);

// As checked_feed(), but it drops what a tokenizer returns and the source would not have read.
TensorMap feed_for(const Package::State& state, const TensorMap& arrays);

// Those whose first axis counts the samples: the ones that leave it open, or else all that have
// one.
std::vector<ValueInfo> sample_inputs(std::vector<ValueInfo> inputs);

// Whether the variant was verified for a call of these shapes.
bool takes(const LoadedVariant& variant, const TensorMap& feed);

// The place of the variant that Package::run would choose.
size_t variant_for(Package::State& state, const TensorMap& feed);

// As Package::run, without the variants before this one.
TensorMap run_variant(const Package& package, size_t index, const TensorMap& inputs);

}  // namespace burnish
