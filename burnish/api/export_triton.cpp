// A package as one version of a model in a Triton repository.

#include <algorithm>
#include <charconv>
#include <climits>
#include <nlohmann/json.hpp>

#include "burnish/api/export.h"
#include "burnish/backends/engine/standalone.h"
#include "burnish/backends/openvino/precision.h"
#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/index.h"
#include "burnish/measure/latency.h"
#include "burnish/package/triton.h"
#include "burnish/report/figures.h"

namespace burnish {
namespace {

constexpr double kBatchSeconds = 0.3;
constexpr double kLongestCall = 0.5;
// Requests are worth joining if that serves this many times as many samples.
constexpr double kWorthJoining = 1.1;
constexpr std::string_view kEngineFileStart = "libburnish_engine-";

bool narrows_unasked(const Hardware& hardware) {
  const auto has = [&](const char* feature) {
    return std::ranges::count(hardware.features, feature) > 0;
  };
  return hardware.architecture != "x86_64" || has("avx512_bf16") || has("amx_bf16");
}

// The back end compares the config with what OpenVINO infers, and -1 matches no bounded axis.
std::string openvino_interface_fault(ExportJob& job, const LoadedVariant& variant) {
  for (const auto* values : {&job.state.inputs, &job.state.outputs}) {
    for (const ValueInfo& value : *values) {
      if (value.dtype != DType::f64 && value.dtype != DType::bf16) continue;
      return strf("Triton's OpenVINO back end has no {} for '{}'", to_string(value.dtype),
                  value.name);
    }
  }
  const auto outputs = job.runtime(variant.runtime).infer_outputs(variant.model);
  for (const ValueInfo& declared : job.state.outputs) {
    const auto output = std::ranges::find(outputs, declared.name, &ValueInfo::name);
    if (output == outputs.end()) return strf("OpenVINO renames the output '{}'", declared.name);
    if (output->shape && std::ranges::all_of(*output->shape, &std::string::empty, &Dim::name))
      continue;
    return strf("no config of Triton fits the shape that OpenVINO infers for '{}'", declared.name);
  }
  return "";
}

// Why Triton's back end would not run the variant as it was verified.
std::string backend_fault(ExportJob& job, const LoadedVariant& variant) {
  const RuntimeTraits& traits = traits_of(variant.runtime);
  if (traits.compiles_for_ranges) return tensorrt_fault(read_onnx(variant.model), variant.settings);
  if (traits.triton_backend != TritonBackend::openvino) return "";
  const std::string& precision = variant.settings.precision;
  if (precision == "f16" || (precision == "f32" && narrows_unasked(variant.hardware)))
    return strf("Triton's OpenVINO back end cannot be held to {} on this processor", precision);
  const Model model = read_onnx(variant.model);
  const GraphIndex index(model.graph);
  for (const ValueInfo& input : model.graph.inputs) {
    if (index.readers(input.name).empty()) return strf("OpenVINO drops the input '{}'", input.name);
  }
  if (openvino::has_compressed_product(model))
    return "Triton's OpenVINO back end would quantize the inputs of products with integer weights";
  return openvino_interface_fault(job, variant);
}

// A running server keeps a library that it has loaded, so another one needs another name.
std::string engine_file_name() {
  return strf("{}{}.so", kEngineFileStart, hash_file(engine_library()).substr(0, 8));
}

// `kept_config` is the text of the config that stays, if one does.
Deployed choose_backend(ExportJob& job, const std::optional<std::string>& kept_config) {
  const std::string& asked = job.options.backend;
  const bool wants_engine = asked == "engine";
  if (!asked.empty() && !wants_engine && std::ranges::count(library_names(), asked) == 0) {
    throw InputError(
        strf("there is no back end '{}'.\nChoose engine, onnxruntime or openvino.", asked));
  }
  std::string without_engine;
  if (!asked.empty() && !wants_engine) {
    without_engine = "it needs Burnish's engine, which --backend engine includes";
  } else if (kept_config && kept_config->find(engine_file_name()) == std::string::npos) {
    without_engine =
        "config.pbtxt, which all versions share, does not load this engine, and only --replace "
        "changes it";
  }
  const std::string runtime = wants_engine ? kEngine : asked.empty() ? kReferenceRuntime : asked;
  const Deployed deployed = job.choose(
      [&](const LoadedVariant& variant) {
        const bool fits = asked.empty() || variant.runtime == runtime ||
                          traits_of(variant.runtime).library == runtime;
        return fits ? backend_fault(job, variant) : "it needs " + variant.runtime;
      },
      runtime, without_engine);
  LoadedVariant chosen = job.state.variants[deployed.variant];
  chosen.runtime = deployed.runtime;
  chosen.settings = deployed.settings;
  if (const std::string fault = backend_fault(job, chosen); !fault.empty())
    throw Unsupported(fault + ".\nGive --backend onnxruntime.");
  if (traits_of(deployed.runtime).narrows_types && deployed.settings.precision == "f32") {
    job.notes.emplace_back(
        "On a processor with bf16 this back end would use it, and calls would fail. Serve on this "
        "kind, or give --backend onnxruntime.");
  }
  return deployed;
}

// The back ends compare the config with the shapes that they infer.
std::vector<ValueInfo> outputs_of(ExportJob& job, const Deployed& deployed, const TensorMap& seen) {
  std::vector<ValueInfo> outputs = job.runtime(std::string(traits_of(deployed.runtime).library))
                                       .infer_outputs(job.state.variants[deployed.variant].model);
  for (ValueInfo& output : outputs) {
    const Tensor& tensor = seen.at(output.name);
    output.dtype = tensor.dtype();
    if (!output.shape || output.shape->size() != tensor.rank())
      output.shape = std::vector<Dim>(tensor.rank());
  }
  return outputs;
}

// ONNX Runtime infers less without its rewrites, or past a guard, but it trusts what is declared.
void declare_shapes(Graph& graph, const std::vector<ValueInfo>& inferred) {
  for (ValueInfo& output : graph.outputs) {
    const auto found = std::ranges::find(inferred, output.name, &ValueInfo::name);
    if (found == inferred.end() || !found->shape) continue;
    const std::vector<Dim>& shape = *found->shape;
    if (!output.shape || output.shape->size() != shape.size()) output.shape = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].is_fixed()) (*output.shape)[axis] = shape[axis];
    }
  }
}

// Triton cuts every output along its first axis.
bool answers_by_row(ExportJob& job, Session& session, const TritonModel& model) {
  const auto is_open = [](const ValueInfo& info) {
    return info.shape && !info.shape->empty() && !info.shape->front().is_fixed();
  };
  if (!std::ranges::all_of(model.outputs, is_open)) return false;
  for (const int64_t rows : {1, 3}) {
    const auto call = job.call_of(static_cast<size_t>(rows));
    if (!call) return false;
    for (const auto& [name, output] : session.run(*call)) {
      if (output.shape().at(0) != rows) return false;
    }
  }
  return true;
}

int verified_batch(const ExportJob& job, const Deployed& deployed) {
  int64_t most = INT_MAX;
  for (const ValueInfo& input : sample_inputs(job.state.inputs)) {
    const auto range = deployed.settings.shape_ranges.find(input.name);
    if (range != deployed.settings.shape_ranges.end() && !range->second.most.empty())
      most = std::min(most, range->second.most.front());
  }
  return static_cast<int>(most);
}

void measure_batches(ExportJob& job, Session& session, int most, TritonModel& model) {
  const double longest = job.state.report.max_latency.value_or(kLongestCall);
  const int last = job.options.max_batch.value_or(std::min(most, 64));
  std::vector<int> batches = {1, 4, 16};
  std::erase_if(batches, [&](int batch) { return batch >= last; });
  batches.push_back(last);
  std::vector<Latency> measured;
  job.resources.watch.each("Timing batches", batches.size(), [&](size_t i) {
    const auto batch = static_cast<size_t>(batches[i]);
    if (i > 0 && batches[i] / measured.back().samples_per_second > 2 * longest) return;
    session.stage({*job.call_of(batch)});
    const Latency latency = measure_latency(session, batch, kBatchSeconds, job.resources.watch);
    if (i == 0 || latency.p90.value_or(latency.p50) <= longest) measured.push_back(latency);
  });
  const Latency best = std::ranges::max(measured, {}, &Latency::samples_per_second);
  const double gain = best.samples_per_second / measured.front().samples_per_second;
  // A search for throughput has raced its batch size, and held it to the limit.
  const int raced = model.settings.batch;
  model.max_batch = job.options.max_batch.value_or(
      raced > 0 ? std::min(raced, most) : static_cast<int>(measured.back().batch));
  model.dynamic_batching = model.max_batch > 1 && (raced > 1 || gain >= kWorthJoining);
  job.notes.push_back(strf(
      "Requests may hold up to {}. The best batch, {}, serves {}x as many a second as single ones, "
      "so requests are {}joined.",
      counted(static_cast<uint64_t>(model.max_batch), "sample"), best.batch, three_digits(gain),
      model.dynamic_batching ? "" : "not "));
}

TritonModel describe_model(ExportJob& job, const Deployed& deployed) {
  const ExportOptions& options = job.options;
  TritonModel model{.runtime = traits_of(deployed.runtime),
                    .settings = deployed.settings,
                    .inputs = job.state.inputs,
                    .warmup = options.warmup,
                    .response_cache = options.response_cache};
  const auto session = job.open(deployed);
  const TensorMap& call = job.usual_call();
  for (ValueInfo& input : model.inputs) {
    model.shapes[input.name] = call.at(input.name).shape();
    if (!input.shape) input.shape = std::vector<Dim>(call.at(input.name).rank());
  }
  model.outputs = outputs_of(job, deployed, session->run(call));
  const bool is_openvino = model.on_openvino();
  const bool batches = !is_openvino && answers_by_row(job, *session, model);
  const int most = batches ? verified_batch(job, deployed) : 0;
  if (options.max_batch > most) {
    throw InputError(strf("--max-batch is {}, but {}.\n{}.", *options.max_batch,
                          batches ? strf("this version was verified for batches of up to {}", most)
                          : is_openvino ? "the OpenVINO back end would pad every call to it"
                                        : "the model has no batch axis in every input and output",
                          batches       ? "Give less, or optimize with that --batch"
                          : is_openvino ? "Leave it out, or give --backend onnxruntime"
                                        : "Leave it out"));
  }
  if (batches && options.max_batch != 0) {
    measure_batches(job, *session, most, model);
  } else {
    job.notes.push_back(
        strf("Each request is one call, with the model's own first axis{}.",
             is_openvino ? ": this back end would pad a batch to its largest size" : ""));
  }
  return model;
}

// For a config that takes the place of `old_config`, which may be empty.
void note_libraries(ExportJob& job, const TritonModel& model, const std::string& old_config) {
  const bool has_engine = !model.operators.empty();
  if (has_engine) {
    job.notes.emplace_back(
        "Triton needs the full path of the engine's library. If the server sees the repository at "
        "another path, change op_library_filename in config.pbtxt.");
  }
  if (old_config.find(kEngineFileStart) == std::string::npos ||
      (has_engine && old_config.find(model.operators.filename().string()) != std::string::npos)) {
    return;
  }
  job.notes.emplace_back(
      "config.pbtxt no longer loads the engine that it did. Export the versions that need it "
      "again, or remove them.");
}

int next_version(const fs::path& folder) {
  int last = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    int version = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, version).ptr == end) last = std::max(last, version);
  }
  return std::min(last, INT_MAX - 1) + 1;
}

void check_names(const ExportOptions& options) {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  if (options.name.empty() || options.name.starts_with('.') ||
      options.name.find_first_not_of(kLetters) != std::string::npos) {
    throw InputError(
        strf("'{}' cannot name a model in Triton.\nGive a --name of letters, digits, "
             "dots, underscores and hyphens.",
             options.name));
  }
  if (options.version.value_or(1) < 1)
    throw InputError(strf("the version is {}.\nGive 1 or more.", *options.version));
  if (options.max_batch.value_or(0) < 0)
    throw InputError(
        strf("--max-batch is {}.\nGive 0 for no batching, or more.", *options.max_batch));
}

}  // namespace

Exported export_triton(ExportJob& job, const fs::path& repository) {
  const ExportOptions& options = job.options;
  check_names(options);
  const fs::path folder = repository / options.name;
  const int version = options.version.value_or(next_version(folder));
  const fs::path target = folder / std::to_string(version);
  const auto check_free = [&] {
    if (std::error_code ignored; options.replace || !fs::exists(target, ignored)) return;
    throw InputError(
        strf("{} exists.\nGive another --model-version, or --replace.", target.string()));
  };
  check_folder_target(target);
  check_free();

  const fs::path config_file = folder / kTritonConfigName;
  const std::string old_config = fs::exists(config_file) ? read_file(config_file) : "";
  const bool keeps_config = !options.replace && fs::exists(config_file);
  const Deployed deployed =
      choose_backend(job, keeps_config ? std::optional(old_config) : std::nullopt);
  TritonModel model = describe_model(job, deployed);
  if (deployed.on_engine()) model.operators = resolve_target(folder) / engine_file_name();
  const std::string config = triton_config(model);
  if (keeps_config && !fits_config(model, old_config)) {
    throw InputError(
        strf("{} is for another back end, or other inputs or outputs, and all versions "
             "share it.\nGive another --name, or --replace.",
             config_file.string()));
  }
  if (const int allowed = keeps_config ? max_batch_of(old_config) : 0;
      allowed > verified_batch(job, deployed)) {
    throw InputError(
        strf("{} allows batches of {}, and this version was verified for up to {}.\nLower its "
             "max_batch_size, or give another --name, or --replace.",
             config_file.string(), allowed, verified_batch(job, deployed)));
  }
  if (keeps_config && old_config != config) {
    job.notes.emplace_back(
        "config.pbtxt keeps its own threads, batching, warm-up and cache. --replace writes these.");
  }
  if (!keeps_config) note_libraries(job, model, old_config);

  const auto write = [&](const fs::path& fresh) {
    fs::create_directory(fresh);
    Model guarded = job.guarded_model(deployed, job.graphs(deployed).model);
    declare_shapes(guarded.graph, model.outputs);
    job.check(deployed, {job.write_model(deployed, guarded, fresh / "model.onnx")});
    if (deployed.on_engine()) {
      write_file_atomically(model.operators, [&](const fs::path& file) {
        fs::rename(fresh / kEngineLibraryName, file);
      });
    }
    job.write_side_files(fresh);
  };
  write_folder_atomically(target, write, check_free);
  if (!keeps_config)
    write_file_atomically(config_file, [&](const fs::path& file) { write_file(file, config); });
  std::vector<fs::path> files = {config_file};
  for (const auto& entry : fs::directory_iterator(target)) files.push_back(entry.path());
  std::sort(files.begin() + 1, files.end());
  if (deployed.on_engine()) files.push_back(folder / model.operators.filename());
  return job.finish(deployed, files,
                    {{"version", version},
                     {"max_batch", model.max_batch},
                     {"dynamic_batching", model.dynamic_batching},
                     {"kept_config", keeps_config}});
}

}  // namespace burnish
