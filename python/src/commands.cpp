#include "burnish/api/optimize.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "python/src/bindings.h"

// Callbacks borrow their Python functions from the call's arguments: the core keeps none of them.

namespace burnish::python {
namespace {

MetricFunction metric_function(nb::handle function) {
  if (function.is_none()) return {};
  return [function](const TensorMap& outputs, const TensorMap& expected,
                    const MetricFunction::Labels& labels) {
    const nb::gil_scoped_acquire acquired;
    nb::list rows;
    for (const Tensor& row : labels) rows.append(to_arrays({{kLabels, row}}, false)[kLabels]);
    return nb::cast<double>(function(to_arrays(outputs, false), to_arrays(expected, false), rows));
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

Data to_data(nb::handle data) {
  if (data.is_none()) return {};
  if (nb::isinstance<SampleSource>(data)) return nb::cast<SampleSource>(data).samples;
  return nb::cast<fs::path>(data);
}

template <typename Options>
Options options_from(const nb::dict& keywords) {
  Options options;
  read_keywords(cli::options_of(options), keywords);
  return options;
}

// The arguments that follow the model in each of the C++ entry points.
template <typename Options>
struct Request {
  Request(nb::handle spooled, const nb::dict& keywords)
      : data(to_data(spooled.attr("samples"))),
        options(options_from<Options>(keywords)),
        host(job_host(keywords["progress"], keywords["stop_requested"])) {
    std::vector<int64_t> labels;
    if (!nb::try_cast(keywords["labels"], labels)) nb::try_cast(spooled.attr("labels"), labels);
    if constexpr (requires { options.labels; }) {
      options.labels = std::move(labels);
    } else if constexpr (requires { options.trial; }) {
      options.trial.labels = std::move(labels);
    }
  }

  // `model` is a path or a framework's.
  auto on_source(nb::handle model, const auto& entry) const {
    fs::path path;
    return nb::try_cast(model, path) ? on(path.string(), entry) : on(to_framework(model), entry);
  }
  auto on_source_or_package(nb::handle model, const auto& entry) const {
    return nb::isinstance<Package>(model) ? on(nb::cast<Package>(model), entry)
                                          : on_source(model, entry);
  }
  auto on(const auto& model, const auto& entry) const {
    return without_gil([&] { return entry(model, data, options, host); });
  }

  Data data;
  Options options;
  Host host;
};

Package optimize_model(nb::handle model, nb::handle spooled, const nb::dict& keywords) {
  Request<OptimizeOptions> request(spooled, keywords);
  request.options.metric_function = metric_function(keywords["metric_function"]);
  request.options.verify = verify_function(keywords["verify"]);
  nb::try_cast(keywords["verify_batches"], request.options.verify_batches);
  return request.on_source_or_package(model, [](const auto&... all) { return optimize(all...); });
}

Changed prune_model(nb::handle model, nb::handle spooled, const nb::dict& keywords) {
  const Request<PruneOptions> request(spooled, keywords);
  return request.on_source(model, [](const auto&... all) { return prune(all...); });
}

Changed quantize_model(nb::handle model, nb::handle spooled, const nb::dict& keywords) {
  const Request<QuantizeOptions> request(spooled, keywords);
  return request.on_source(model, [](const auto&... all) { return quantize(all...); });
}

Bench bench_model(nb::handle model, nb::handle spooled, const nb::dict& keywords) {
  const Request<BenchOptions> request(spooled, keywords);
  return request.on_source(model, [](const auto&... all) { return bench(all...); });
}

Profile profile_any(nb::handle model, nb::handle spooled, const nb::dict& keywords) {
  const Request<ProfileOptions> request(spooled, keywords);
  return request.on_source_or_package(model, [](const auto&... all) { return profile(all...); });
}

Cost cost_any(nb::handle model, nb::handle spooled, const nb::dict& keywords) {
  const Request<CostOptions> request(spooled, keywords);
  return request.on_source_or_package(model, [](const auto&... all) { return cost(all...); });
}

Cost cost_of_proto(const nb::bytes& proto, const std::string& name, const nb::dict& keywords) {
  const auto options = options_from<CostOptions>(keywords);
  const std::string_view bytes(proto.c_str(), proto.size());
  return without_gil([&] { return cost_of_hlo(bytes, name, options); });
}

Verification verify_package(const Package& package, nb::handle spooled, const nb::dict& keywords) {
  Request<VerifyOptions> request(spooled, keywords);
  request.options.metric_function = metric_function(keywords["metric_function"]);
  return request.on(package, [](const auto&... all) { return verify(all...); });
}

Exported export_to(const Package& package, const fs::path& output, nb::handle spooled,
                   const nb::dict& keywords) {
  const Request<ExportOptions> own(spooled, keywords);
  return without_gil(
      [&] { return export_package(package, output, own.options, own.data, own.host); });
}

// Also enters the command's parser of keywords in `_core.OPTIONS`.
template <typename Options>
void def_command(nb::module_& module, const char* name, const auto function) {
  module.def(name, function);
  module.attr("OPTIONS")[name] = nb::cpp_function([](const nb::dict& keywords) {
    auto options = options_from<Options>(keywords);
    return to_keywords(cli::options_of(options));
  });
}

template <typename Own>
auto text_of(std::string Own::* member) {
  return [member](const Own& own) { return to_str(own.*member); };
}

template <typename Own>
nb::class_<Own> def_result(nb::module_& module, const char* name) {
  return nb::class_<Own>(module, name)
      .def_prop_ro("report", text_of(&Own::report))
      .def_prop_ro("summary", text_of(&Own::summary));
}

}  // namespace

void bind_commands(nb::module_& module) {
  def_result<Changed>(module, "Changed")
      .def_ro("passed", &Changed::passed)
      .def("save", &Changed::save, nb::call_guard<nb::gil_scoped_release>());
  def_result<Bench>(module, "Bench")
      .def_prop_ro("markdown", text_of(&Bench::markdown))
      .def("save", &Bench::save);
  def_result<Verification>(module, "Verification")
      .def_ro("passed", &Verification::passed)
      .def_prop_ro("markdown", text_of(&Verification::markdown));
  def_result<Exported>(module, "Exported").def_ro("files", &Exported::files);
  def_result<Profile>(module, "Profile");
  def_result<Cost>(module, "Cost").def("save", &Cost::save);

  module.attr("OPTIONS") = nb::dict();
  def_command<OptimizeOptions>(module, "optimize", optimize_model);
  def_command<PruneOptions>(module, "prune", prune_model);
  def_command<QuantizeOptions>(module, "quantize", quantize_model);
  def_command<BenchOptions>(module, "bench", bench_model);
  def_command<ProfileOptions>(module, "profile", profile_any);
  def_command<CostOptions>(module, "cost", cost_any);
  def_command<VerifyOptions>(module, "verify", verify_package);
  def_command<ExportOptions>(module, "export", export_to);
  module.def("cost_of_hlo", cost_of_proto);
}

}  // namespace burnish::python
