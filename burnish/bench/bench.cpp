// Which versions a bench compares.

#include "burnish/bench/bench.h"

#include <algorithm>
#include <numeric>

#include "burnish/base/atomic.h"
#include "burnish/base/error.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/bench/measure.h"
#include "burnish/search/bases.h"
#include "burnish/search/framework/generation.h"

namespace burnish {
namespace {

constexpr size_t kLeastCalibration = 8;
constexpr size_t kMostCalibrationPrompts = 16;
constexpr size_t kExportChecks = 2;

bool asks_for(const BenchOptions& options, const char* type) {
  return std::ranges::count(options.types, type) > 0;
}

class Lineup {
 public:
  Lineup(Trials& trials, const BenchOptions& options, bool calibrates)
      : trials_(trials), job_(trials.job()), options_(options), calibrates_(calibrates) {}

  // The source, and the framework's other ways to run it.
  std::vector<BenchRow> own_rows() {
    const Candidate source = trials_.row(kBaseline);
    if (!job_.framework) {
      rows_.push_back({"cpu", source});
      if (options_.use_jit) skip("cpu", "original", "torchscript", "it is for PyTorch modules");
      return std::exchange(rows_, {});
    }
    for (const std::string device : {"cpu", "cuda"}) {
      const bool asked = asks_for(options_, device.c_str());
      const size_t before = rows_.size();
      bool has_jit = false;
      bool has_half = false;
      for (const FrameworkRunner& runner : job_.framework->runners) {
        const bool is_source = &runner == &job_.framework->runners.front();
        const bool half = runner.precision == "f16" && options_.use_fp16;
        const bool wanted =
            runner.save ? options_.use_jit : runner.usual && (runner.precision == "f32" || half);
        if (runner.runtime->traits().on_gpu != (device == "cuda")) continue;
        if (!is_source && !(asked && wanted)) continue;
        has_jit |= static_cast<bool>(runner.save);
        has_half |= half;
        add_runner(device, runner, source.settings);
      }
      if (!asked) continue;
      if (rows_.size() == before)
        skip(device, "original", source.runtime, "it is not run on a GPU");
      if (!rows_.back().skipped.empty() && device == "cuda") continue;
      if (options_.use_jit && !has_jit)
        skip(device, "original", "torchscript", "it is for one call of a PyTorch module");
      if (options_.use_fp16 && !has_half)
        skip(device, "fp16", source.runtime, "it is not run in fp16 on this device");
    }
    return std::exchange(rows_, {});
  }

  std::vector<BenchRow> runtime_rows() {
    open_graphs();
    const std::vector<std::shared_ptr<Runtime>> none;
    if (asks_for(options_, "cpu")) each("cpu", job_.runtimes, &Lineup::add_floats);
    for (const auto& runtime : job_.gpu_runtimes) {
      const char* type = runtime->traits().compiles_for_ranges ? "tensorrt" : "cuda";
      if (asks_for(options_, type)) each(type, {runtime}, &Lineup::add_floats);
    }
    if (asks_for(options_, "quantization")) {
      Runtimes runtimes = options_.device == "cuda" ? none : job_.runtimes;
      for (const auto& runtime : options_.device == "cpu" ? none : job_.gpu_runtimes) {
        const bool expected = options_.device == "cuda" || asks_for(options_, "tensorrt") ||
                              asks_for(options_, "cuda");
        if (runtime->traits().has_static_int8 && expected) runtimes.push_back(runtime);
      }
      each("quantization", runtimes, &Lineup::add_changed);
    }
    for (const char* type : {"dynamic_quantization", "pruning"}) {
      if (asks_for(options_, type)) each(type, job_.runtimes, &Lineup::add_changed);
    }
    if (job_.framework && trials_.result().winner != kBaseline)
      trials_.retire(trials_.result().winner, Outcome::lost, "");
    return std::exchange(rows_, {});
  }

 private:
  void skip(const std::string& type, const std::string& name, const std::string& runtime,
            const std::string& reason) {
    rows_.push_back({type, {name, runtime}, first_line(reason)});
  }

  void keep(const std::string& type, const std::string& runtime, Id id) {
    const Candidate& row = trials_.row(id);
    if (!trials_.in_running(id)) return skip(type, row.name, runtime, row.reason);
    rows_.push_back({type, row});
  }

  void add_runner(const std::string& type, const FrameworkRunner& runner,
                  const Settings& settings) {
    const std::string name = runner.precision == "f32" ? "original" : "fp16";
    const Availability state = runner.runtime->availability();
    if (!state.available) return skip(type, name, runner.runtime->name(), state.reason);
    Candidate version{name, runner.runtime->name(), settings};
    version.bytes = runner.bytes;
    if (runner.save && !saved_) {
      const fs::path file = torchscript_file(options_, job_.name);
      try {
        write_file_atomically(file, runner.save);
      } catch (const Unsupported& failure) {
        return skip(type, name, version.runtime, failure.what());
      }
      saved_ = true;
      version.bytes = fs::file_size(file);
      trials_.result().notes.push_back(
          strf("The TorchScript file is kept as {}.", file.filename().string()));
    }
    rows_.push_back({type, version});
  }

  void open_graphs() {
    const auto original = original_base(trials_);
    if (!original) return;
    base_ = cleaned_base(trials_, *original, true);
    if (job_.generation()) return;
    // A wrong rewrite must not pass for a technique's loss.
    const Id id = build_version(trials_, {*base_}, job_.reference->name(), settings()).id;
    if (trials_.held_out().submit(trials_, id)) {
      trials_.retire(id, Outcome::lost, "");
    } else {
      base_ = original;
    }
  }

  Settings settings() const { return trials_.testbed().settings; }

  void each(const std::string& type, const Runtimes& runtimes,
            void (Lineup::*add)(const std::string&, Runtime&)) {
    for (const auto& runtime : runtimes) {
      try {
        const Availability state = runtime->availability();
        if (!state.available) throw Unsupported(state.reason);
        trials_.result().runtime_versions[runtime->name()] = state.version;
        if (job_.generation() && !runtime->traits().generates_text)
          throw Unsupported("Burnish's graphs generate text on the processor only");
        if (!base_)
          throw Unsupported("there is no ONNX version: " + trials_.result().export_failure);
        (this->*add)(type, *runtime);
      } catch (const Unsupported& failure) {
        skip(type, "-", runtime->name(), failure.what());
      } catch (const RuntimeFailure& failure) {
        skip(type, "-", runtime->name(), excuse(failure));
      }
    }
  }

  void add_floats(const std::string& type, Runtime& runtime) {
    const std::string name = runtime.name();
    const Id id = build_version(trials_, {base_.value()}, name, settings()).id;
    if (name != job_.source_runtime().name() || trials_.row(id).files != job_.files)
      keep(type, name, id);
    if (!options_.use_fp16) return;
    if (runtime.traits().on_gpu) return add_kind(type, runtime, "fp16");
    if (std::ranges::count(runtime.availability().precisions, "f16") == 0)
      return skip(type, "fp16", name, "it has no fp16 arithmetic on this processor");
    BenchRow& half = rows_.emplace_back(BenchRow{type, trials_.row(id)});
    half.version.name = "fp16";
    half.version.settings.precision = "f16";
  }

  void add_changed(const std::string& type, Runtime& runtime) {
    const std::string_view kind = type == "quantization"           ? "static"
                                  : type == "dynamic_quantization" ? "dynamic"
                                  : options_.structural_pruning    ? "channels"
                                                                   : "zeros";
    if (kind == "dynamic" && !runtime.traits().has_dynamic_int8)
      throw Unsupported("it has no integer kernels for dynamic ranges");
    if (kind != "zeros" && !calibrates_)
      throw Unsupported("one sample cannot both calibrate and be scored");
    add_kind(type, runtime, kind);
  }

  // A row for each technique of that kind, named for the change alone.
  void add_kind(const std::string& type, Runtime& runtime, std::string_view kind) {
    Base base = base_.value();
    base.name.clear();
    Settings own = settings();
    if (runtime.traits().compiles_for_ranges && options_.use_fp16) own.precision = "f16";
    for (const Ingredient& form : of_kind(kind, base, target_of(runtime, options_.pruning_ratio))) {
      require_all_classes(trials_, *form.technique);
      const Version version = build_version(trials_, {base, {form}}, runtime.name(), own);
      if (version.integer_work) inspect_kernels(trials_, version);
      keep(type, runtime.name(), version.id);
    }
  }

  Trials& trials_;
  const Job& job_;
  const BenchOptions& options_;
  bool calibrates_;
  bool saved_ = false;
  std::vector<BenchRow> rows_;
  std::optional<Base> base_;
};

BenchResult bench_on(const Job& job, const BenchOptions& options, bool trained,
                     const std::vector<size_t>& scored, const std::vector<size_t>& calibration) {
  BenchResult bench{result_for(job), static_cast<size_t>(options.n_runs)};
  Result& result = bench.job;
  // With nothing to calibrate, these only check the export and give it shapes.
  result.calibration = calibration.empty() ? scored : calibration;
  result.held_out = result.calibration;
  result.held_out.resize(std::min(result.held_out.size(), kExportChecks));
  Testbed testbed = make_testbed(job, Split::given, result);
  if (!trained) std::erase(result.notes, testbed.label_doubt);
  Trials trials(job, testbed, result);
  allow_engine_builds(job);
  std::vector<size_t> batches(options.batch_sizes.begin(), options.batch_sizes.end());
  if (batches.empty()) batches.push_back(job.data.batch(std::nullopt));

  Lineup lineup(trials, options, !calibration.empty());
  const Trial trial{trials, scored, bench.passes, trained};
  const std::vector<BenchRow> own = lineup.own_rows();
  std::vector<std::vector<BenchRow>> tables;
  for (const size_t batch : batches) weigh_runners(trial, batch, tables.emplace_back(own));
  const std::vector<BenchRow> others = lineup.runtime_rows();
  for (size_t i = 0; i < batches.size(); ++i) {
    std::vector<BenchRow>& rows = tables[i];
    rows.insert(rows.end(), others.begin(), others.end());
    std::ranges::stable_sort(rows, {}, [](const BenchRow& row) {
      return std::ranges::find(bench_types(), row.technique);
    });
    measure_rows(trial, batches[i], rows);
    std::ranges::move(rows, std::back_inserter(bench.rows));
  }
  result.elapsed = job.watch.elapsed();
  return bench;
}

}  // namespace

const std::vector<std::string>& bench_types() {
  static const std::vector<std::string> kTypes = {
      "cpu", "cuda", "tensorrt", "quantization", "dynamic_quantization", "pruning"};
  return kTypes;
}

fs::path torchscript_file(const BenchOptions& options, const std::string& name) {
  if (!options.model_filename.empty()) return options.model_dir / options.model_filename;
  return free_name(options.model_dir / (fs::path(name).stem() += ".torchscript.pt"));
}

BenchResult run_bench(const Job& job, const BenchOptions& options, bool trained) {
  const std::vector<size_t> order = order_across_classes(job.data, job.options.seed);
  const bool calibrates =
      asks_for(options, "quantization") || asks_for(options, "dynamic_quantization") ||
      (asks_for(options, "pruning") && options.structural_pruning) ||
      (options.use_fp16 && (asks_for(options, "cuda") || asks_for(options, "tensorrt")));
  auto wanted = static_cast<size_t>(calibrates ? options.calibration_size : 0);
  if (job.generation()) wanted = std::min(wanted, kMostCalibrationPrompts);
  size_t count = std::min(order.size(), static_cast<size_t>(options.dataset_size));
  const bool scarce = order.size() - count < std::min(wanted, kLeastCalibration);
  if (scarce) count = std::min(count, order.size() - std::min(wanted, (order.size() + 2) / 4));
  const auto middle = order.begin() + static_cast<ptrdiff_t>(count);
  const auto end = middle + static_cast<ptrdiff_t>(std::min(wanted, order.size() - count));

  BenchResult bench;
  if (job.generation()) {
    with_continuations(job, {order.begin(), end}, [&](const Job& own) {
      std::vector<size_t> all(own.data.size());
      std::iota(all.begin(), all.end(), 0);
      const auto split = all.begin() + static_cast<ptrdiff_t>(count);
      bench = bench_on(own, options, trained, {all.begin(), split}, {split, all.end()});
    });
  } else {
    bench = bench_on(job, options, trained, {order.begin(), middle}, {middle, end});
  }
  bench.job.sample_count = order.size();
  bench.job.held_out.assign(order.begin(), middle);
  bench.job.calibration.assign(middle, end);
  if (scarce && middle != end && !job.random_inputs) {
    bench.job.notes.push_back(
        strf("There are only {} samples, so {} of them calibrate and are not scored.", order.size(),
             end - middle));
  }
  return bench;
}

}  // namespace burnish
