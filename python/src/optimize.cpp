#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "burnish/api/optimize.h"
#include "burnish/base/file.h"
#include "burnish/base/format.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "python/src/bindings.h"
#include "python/src/options.h"

// Callbacks borrow their Python functions from the call's arguments: the engine keeps none of them.

namespace burnish::python {
namespace {

DataOptions data_options(const nb::dict& given) {
  DataOptions options;
  take(given, "image_size", "a size, or a height and a width", options.image_size);
  take(given, "resize", "a whole number", options.resize);
  take(given, "scale", "a number", options.scale);
  take(given, "mean", "a number, or one for each channel", options.mean);
  take(given, "std", "a number, or one for each channel", options.std);
  take(given, "interpolation", "a name", options.interpolation);
  take(given, "bgr", "True or False", options.bgr);
  take(given, "classes", "a path", options.classes);
  take(given, "tokenizer", "a path", options.tokenizer);
  take(given, "max_length", "a whole number", options.max_length);
  take(given, "text_column", "a name, or two", options.text_columns);
  take(given, "label_column", "a name", options.label_column);
  return options;
}

MetricFunction metric_function(nb::handle function) {
  if (function.is_none()) return {};
  return [function](const TensorMap& outputs, const TensorMap& expected) {
    const nb::gil_scoped_acquire acquired;
    return nb::cast<double>(function(to_arrays(outputs, false), to_arrays(expected, false)));
  };
}

VerifyFunction verify_function(nb::handle function) {
  if (function.is_none()) return {};
  return
      [function](std::shared_ptr<const Samples> outputs, std::shared_ptr<const Samples> expected) {
        const nb::gil_scoped_acquire acquired;
        return nb::cast<bool>(
            function(SampleSource{std::move(outputs)}, SampleSource{std::move(expected)}));
      };
}

// `progress` is a function, a bool, or None for bars on a terminal and nothing elsewhere.
Host job_host(nb::handle progress, nb::handle stop_requested) {
  Host host = python_host();
  host.stop_requested = [stop_requested] {
    const nb::gil_scoped_acquire acquired;
    return nb::cast<bool>(stop_requested());
  };
  if (PyCallable_Check(progress.ptr())) {
    host.progress = [progress](const Progress& state) {
      const nb::gil_scoped_acquire acquired;
      progress(to_str(state.step), state.done, state.total);
    };
  } else if (progress.is_none() ? cli::stderr_is_terminal() : bool(nb::bool_(progress))) {
    const auto display = std::make_shared<cli::ProgressDisplay>();
    host.progress = [display](const Progress& state) { display->update(state); };
    host.warn = [display, warn = host.warn](const std::string& message) {
      display->erase();
      warn(message);
    };
  }
  return host;
}

// `job` takes the samples and the host, and runs without the GIL.
template <typename Work>
auto with_host(nb::handle samples, const nb::dict& given, const Work& job) {
  const Data data = to_data(samples);
  const Host host = job_host(given["progress"], given["stop_requested"]);
  const nb::gil_scoped_release released;
  return job(data, host);
}

// `job` takes a model of either kind, the samples and the host.
template <typename Work>
auto run_job(nb::handle model, nb::handle samples, const nb::dict& given, const Work& job) {
  fs::path path;
  const auto framework = nb::try_cast(model, path) ? nullptr : to_framework(model);
  return with_host(samples, given, [&](const Data& data, const Host& host) {
    return framework ? job(framework, data, host) : job(path.string(), data, host);
  });
}

Package optimize_model(nb::handle model, nb::handle samples, const nb::dict& given) {
  OptimizeOptions options;
  take(given, "max_drop", "a share", options.max_drop);
  take(given, "metric", "a name or a function", options.metric);
  take(given, "labels", "a list of classes", options.labels);
  take(given, "atol", "a number", options.atol);
  take(given, "rtol", "a number", options.rtol);
  take(given, "batch", "a whole number", options.batch);
  take(given, "threads", "a whole number", options.threads);
  take(given, "goal", "a name", options.goal);
  take(given, "device", "a name", options.device);
  take(given, "machine", "a name", options.machine);
  take(given, "cache", "a path", options.cache);
  take(given, "cache_limit", "a number of bytes", options.cache_limit);
  take(given, "max_latency", "a number of seconds", options.max_latency);
  take(given, "time_limit", "a number of seconds", options.time_limit);
  take(given, "seed", "a whole number from 0", options.seed);
  take(given, "runtimes", "a list of names", options.runtimes);
  take(given, "shapes", "a dict from names to sizes", options.shapes);
  options.metric_function = metric_function(given["metric_function"]);
  take(given, "verify_batches", "a list of sizes", options.verify_batches);
  options.data_options = data_options(given);
  options.verify = verify_function(given["verify"]);

  if (nb::isinstance<Package>(model)) {
    const auto package = nb::cast<Package>(model);
    return with_host(samples, given, [&](const Data& data, const Host& host) {
      return optimize(package, data, options, host);
    });
  }
  return run_job(model, samples, given, [&](const auto& own, const Data& data, const Host& host) {
    return optimize(own, data, options, host);
  });
}

TrialOptions trial_options(const nb::dict& given) {
  TrialOptions options;
  take(given, "max_drop", "a share", options.max_drop);
  take(given, "metric", "a name", options.metric);
  take(given, "labels", "a list of classes", options.labels);
  take(given, "runtime", "a name", options.runtime);
  take(given, "batch", "a whole number", options.batch);
  take(given, "threads", "a whole number", options.threads);
  take(given, "seed", "a whole number from 0", options.seed);
  options.data_options = data_options(given);
  return options;
}

Changed prune_model(nb::handle model, nb::handle samples, const nb::dict& given) {
  PruneOptions options{.trial = trial_options(given)};
  take(given, "ratio", "a share", options.ratio);
  take(given, "unstructured", "True or False", options.unstructured);
  return run_job(model, samples, given, [&](const auto& own, const Data& data, const Host& host) {
    return prune(own, data, options, host);
  });
}

Changed quantize_model(nb::handle model, nb::handle samples, const nb::dict& given) {
  QuantizeOptions options{.trial = trial_options(given)};
  take(given, "ranges", "a name", options.ranges);
  return run_job(model, samples, given, [&](const auto& own, const Data& data, const Host& host) {
    return quantize(own, data, options, host);
  });
}

Bench bench_model(nb::handle model, nb::handle samples, const nb::dict& given) {
  BenchOptions options;
  take(given, "types", "a list of names", options.types);
  take(given, "device", "a name", options.device);
  take(given, "use_fp16", "True or False", options.use_fp16);
  take(given, "use_jit", "True or False", options.use_jit);
  take(given, "model_dir", "a path", options.model_dir);
  take(given, "model_filename", "a path", options.model_filename);
  take(given, "pruning_ratio", "a share", options.pruning_ratio);
  take(given, "structural_pruning", "True or False", options.structural_pruning);
  take(given, "batch_sizes", "a list of sizes", options.batch_sizes);
  take(given, "n_runs", "a whole number", options.n_runs);
  take(given, "dataset_size", "a whole number", options.dataset_size);
  take(given, "calibration_size", "a whole number", options.calibration_size);
  take(given, "data_dir", "a path", options.data_dir);
  take(given, "subset_name", "a name", options.subset_name);
  take(given, "pretrained_model_name", "a name", options.pretrained_model_name);
  take(given, "random_weights", "True or False", options.random_weights);
  take(given, "metric", "a name", options.metric);
  take(given, "labels", "a list of classes", options.labels);
  take(given, "threads", "a whole number", options.threads);
  take(given, "seed", "a whole number from 0", options.seed);
  take(given, "shapes", "a dict from names to sizes", options.shapes);
  options.data_options = data_options(given);
  return run_job(model, samples, given, [&](const auto& own, const Data& data, const Host& host) {
    return bench(own, data, options, host);
  });
}

nb::tuple verify_package(const Package& package, nb::handle samples, const nb::dict& given) {
  VerifyOptions options;
  take(given, "max_drop", "a share", options.max_drop);
  take(given, "min_speedup", "a number", options.min_speedup);
  take(given, "labels", "a list of classes", options.labels);
  options.metric_function = metric_function(given["metric_function"]);
  options.data_options = data_options(given);

  const Verification result = with_host(samples, given, [&](const Data& data, const Host& host) {
    return verify(package, data, options, host);
  });
  return nb::make_tuple(result.passed, to_str(result.report), to_str(result.summary),
                        to_str(result.markdown));
}

nb::tuple export_to(const Package& package, const fs::path& output, nb::handle samples,
                    const nb::dict& given) {
  ExportOptions options;
  take(given, "to", "a name", options.to);
  take(given, "name", "a name", options.name);
  take(given, "version", "a whole number", options.version);
  take(given, "backend", "a name", options.backend);
  take(given, "max_batch", "a whole number", options.max_batch);
  take(given, "warmup", "True or False", options.warmup);
  take(given, "response_cache", "True or False", options.response_cache);
  take(given, "replace", "True or False", options.replace);
  options.data_options = data_options(given);
  const Exported result = with_host(samples, given, [&](const Data& data, const Host& host) {
    return export_package(package, output, options, data, host);
  });
  return nb::make_tuple(result.files, to_str(result.report), to_str(result.summary));
}

nb::tuple profile_subject(nb::handle subject, nb::handle samples, const nb::dict& given) {
  ProfileOptions options;
  take(given, "runtime", "a name", options.runtime);
  take(given, "precision", "a name", options.precision);
  take(given, "batch", "a whole number", options.batch);
  take(given, "threads", "a whole number", options.threads);
  take(given, "shapes", "a dict from names to sizes", options.shapes);
  take(given, "top", "a whole number", options.top);
  options.data_options = data_options(given);

  const Data data = to_data(samples);
  const Host host = job_host(given["progress"], given["stop_requested"]);
  const auto run = [&](const auto& model) {
    const nb::gil_scoped_release released;
    return profile(model, data, options, host);
  };
  fs::path path;
  const Profile result = nb::isinstance<Package>(subject) ? run(nb::cast<Package>(subject))
                         : nb::try_cast(subject, path)    ? run(path.string())
                                                          : run(to_framework(subject));
  return nb::make_tuple(to_str(result.report), to_str(result.summary));
}

}  // namespace

void bind_optimize(nb::module_& module) {
  module.def("optimize", optimize_model, nb::arg("model"), nb::arg("samples").none(),
             nb::arg("options"));
  nb::class_<Changed>(module, "Changed")
      .def_ro("passed", &Changed::passed)
      .def_prop_ro("report", [](const Changed& changed) { return to_str(changed.report); })
      .def_prop_ro("summary", [](const Changed& changed) { return to_str(changed.summary); })
      .def("save", &Changed::save, nb::arg("path"), nb::call_guard<nb::gil_scoped_release>());
  nb::class_<Bench>(module, "Bench")
      .def_prop_ro("report", [](const Bench& own) { return to_str(own.report); })
      .def_prop_ro("summary", [](const Bench& own) { return to_str(own.summary); })
      .def_prop_ro("markdown", [](const Bench& own) { return to_str(own.markdown); })
      .def("save", &Bench::save, nb::arg("path"));
  module.def("bench", bench_model, nb::arg("model"), nb::arg("samples").none(), nb::arg("options"));
  module.def("prune", prune_model, nb::arg("model"), nb::arg("samples").none(), nb::arg("options"));
  module.def("quantize", quantize_model, nb::arg("model"), nb::arg("samples").none(),
             nb::arg("options"));
  module.def("export", export_to, nb::arg("package"), nb::arg("output"), nb::arg("samples").none(),
             nb::arg("options"));
  module.def("profile", profile_subject, nb::arg("model"), nb::arg("samples").none(),
             nb::arg("options"));
  module.def("verify", verify_package, nb::arg("package"), nb::arg("samples").none(),
             nb::arg("options"));
}

}  // namespace burnish::python
