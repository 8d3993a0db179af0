#include "burnish/base/file.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// Gives `call` a function of a private module, imported on first use.
template <typename Call>
auto with_service(const char* module, const char* function, const Call& call) {
  return in_python([&] { return call(nb::object(nb::module_::import_(module).attr(function))); });
}

FoundModel to_found(const nb::object& found) {
  FoundModel model{.side_files = nb::cast<SideFiles>(found.attr("side_files")),
                   .metric = nb::cast<std::string>(found.attr("metric"))};
  if (const nb::object samples = found.attr("samples"); !samples.is_none()) {
    model.samples = nb::cast<SampleSource>(samples).samples;
  }
  model.notes = nb::cast<std::vector<std::string>>(nb::getattr(found, "notes", nb::list()));
  const nb::object source = found.attr("model");
  if (!nb::try_cast(source, model.model)) model.framework = to_framework(source);
  if (const nb::object generator = found.attr("generator"); !generator.is_none())
    model.generator = to_framework(generator);
  return model;
}

FoundModel download(const std::string& name) {
  return with_service("burnish._hub.models", "download",
                      [&](const nb::object& service) { return to_found(service(to_str(name))); });
}

std::optional<FoundModel> import_model(const std::string& model, const fs::path& folder) {
  return with_service("burnish._import", "import_model", [&](const nb::object& service) {
    const nb::object name = nb::steal(PyUnicode_DecodeFSDefault(model.c_str()));
    const nb::object found = service(name, folder);
    return found.is_none() ? std::nullopt : std::optional(to_found(found));
  });
}

NamedModel open_named(const std::string& name, const std::string& pretrained, bool random,
                      const fs::path& folder) {
  return with_service("burnish._named", "open_named", [&](const nb::object& service) {
    const nb::object named = service(to_str(name), to_str(pretrained), random, folder);
    return NamedModel{to_found(named.attr("found")), nb::cast<std::string>(named.attr("dataset")),
                      nb::cast<bool>(named.attr("trained"))};
  });
}

nb::tuple columns_of(const DataOptions& options) {
  nb::list texts;
  for (const std::string& column : options.text_columns) texts.append(to_str(column));
  return nb::make_tuple(texts, to_str(options.label_column));
}

auto reader_in(const char* module) {
  return [module](const fs::path& path, const SideFiles& side_files,
                  const std::vector<ValueInfo>& inputs, const DataOptions& options) {
    return with_service(module, "read_samples", [&](const nb::object& service) {
      const nb::object read = service(path, side_files, to_tuples(inputs), *columns_of(options));
      return read.is_none() ? nullptr : nb::cast<SampleSource>(read).samples;
    });
  };
}

std::string task_metric(const std::string& task) {
  return with_service("burnish._tasks.table", "row_named", [&](const nb::object& service) {
    return nb::cast<std::string>(service(to_str(task)).attr("metric"));
  });
}

void predict(const Package& package, const fs::path& path, const SideFiles& side_files,
             const DataOptions& options, std::optional<int> batch,
             const std::function<void(const std::string&)>& receive) {
  with_service("burnish._package.answers", "json_lines", [&](const nb::object& service) {
    for (const nb::handle line :
         service(Package(package), path, side_files, batch, *columns_of(options)))
      receive(nb::cast<std::string>(line));
  });
}

std::string show_changes(const Package& package, const fs::path& path, const SideFiles& side_files,
                         const DataOptions& options) {
  return with_service("burnish._package.answers", "changes_page", [&](const nb::object& service) {
    return nb::cast<std::string>(service(Package(package), path, side_files, *columns_of(options)));
  });
}

std::string describe_saved_model(const fs::path& folder, bool json) {
  return with_service("burnish._saved_model", "describe", [&](const nb::object& service) {
    return nb::cast<std::string>(service(folder, json));
  });
}

void convert_onnx(const fs::path& from, const fs::path& to, int64_t opset) {
  with_service("burnish._onnx", "convert",
               [&](const nb::object& service) { service(from, to, opset); });
}

void write_openvino(const fs::path& from, const fs::path& to) {
  with_service("burnish._openvino", "write_ir",
               [&](const nb::object& service) { service(from, to); });
}

void optimize_on_ray(const FleetOrder& order) {
  OptimizeOptions options = order.options;
  with_service("burnish._fleet.command", "run", [&](const nb::object& service) {
    service(order.address, order.nodes, order.models, order.packages,
            order.data.empty() ? nb::none() : nb::cast(order.data),
            to_keywords(cli::options_of(options)), order.quiet);
  });
}

std::shared_ptr<Tokenizer> open_tokenizer(const SideFiles& side_files) {
  return with_service("burnish._hub.tokenizer", "Tokenizer",
                      [&](const nb::object& service) { return to_tokenizer(service(side_files)); });
}

void read_recordings(const fs::path& path, const SideFiles& side_files, const Shape& window,
                     const std::function<void(const fs::path&, const Tensor&)>& receive) {
  with_service("burnish._readers.recordings", "whole_recordings", [&](const nb::object& service) {
    for (const nb::handle recording : service(path, side_files, window)) {
      const auto file = nb::cast<fs::path>(recording[0]);
      const Tensor features = to_tensors(nb::cast<nb::dict>(recording[1])).at("features");
      without_gil([&] { receive(file, features); });
    }
  });
}

void warn(const std::string& message) {
  with_service("burnish._errors", "warn",
               [&](const nb::object& service) { service(to_str(message)); });
}

}  // namespace

Host python_host() {
  Host host{.download = download,
            .import_model = import_model,
            .describe_saved_model = describe_saved_model,
            .read_samples = reader_in("burnish._readers"),
            .convert_onnx = convert_onnx};
  host.warn = warn;
  host.open_named = open_named;
  host.write_openvino = write_openvino;
  host.optimize_on_ray = optimize_on_ray;
  host.open_tokenizer = open_tokenizer;
  host.read_recordings = read_recordings;
  host.task_metric = task_metric;
  host.read_task_samples = reader_in("burnish._tasks.table");
  host.predict = predict;
  host.show_changes = show_changes;
  host.libraries = with_service("burnish._libraries", "find", [](const nb::object& service) {
    return nb::cast<decltype(Host::libraries)>(service());
  });
  return host;
}

}  // namespace burnish::python
