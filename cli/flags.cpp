// The grammar of all commands is here, since CLI11 is slow to compile.

#include "cli/flags.h"

#include <CLI/CLI.hpp>

#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "cli/values.h"

namespace burnish::cli {
namespace {

using Text = const std::string&;

CLI::Option* add_value(CLI::App& command, Text name, Text kind, Text help,
                       const std::function<void(Text)>& take) {
  return command.add_option_function<std::string>(name, take, help)->type_name(kind);
}

void add_repeated(CLI::App& command, Text name, Text kind, Text help,
                  const std::function<void(Text)>& take) {
  add_value(command, name, kind, help + "; may be repeated", take)->trigger_on_parse();
}

template <typename Path>
CLI::Option* add_path(CLI::App& command, Text name, Text help, Path& path) {
  return add_value(command, name, name.starts_with('-') ? "PATH" : "", help,
                   [&](Text text) { path = fs::path(text); });
}

void add_budget(CLI::App& command, Text help, std::optional<double>& max_drop) {
  add_value(command, "--max-drop", "1%", help,
            [&](Text text) { max_drop = parse_share("--max-drop", text); });
}

void add_shapes(CLI::App& command, Text help, std::map<std::string, Shape>& shapes) {
  add_repeated(command, "--shape", "NAME=1x3x224x224", help, [&](Text text) {
    const auto [name, shape] = parse_named_shape("--shape", text);
    shapes[name] = shape;
  });
}

void add_data_options(CLI::App& parent, DataOptions& options) {
  CLI::App& command =
      *parent.add_option_group("Images, text and tables", "The defaults are the model's own");
  add_value(command, "--image-size", "224|HxW", "The size that the model takes",
            [&](Text text) { options.image_size = parse_sizes("--image-size", text); });
  command.add_option("--resize", options.resize, "The short side before the crop; 0 for no crop");
  command
      .add_option("--interpolation", options.interpolation, "nearest, bilinear, bicubic or lanczos")
      ->type_name("NAME");
  add_value(command, "--scale", "1/255", "Multiplies pixel values from 0 to 255", [&](Text text) {
    const auto numbers = parse_numbers("--scale", text);
    if (numbers.size() != 1)
      throw InputError(strf("--scale '{}' is a list.\nGive one number.", text));
    options.scale = numbers.front();
  });
  add_value(command, "--mean", "R,G,B", "Is subtracted after scaling",
            [&](Text text) { options.mean = parse_numbers("--mean", text); });
  add_value(command, "--std", "R,G,B", "Divides after that",
            [&](Text text) { options.std = parse_numbers("--std", text); });
  command.add_flag_callback("--bgr", [&] { options.bgr = true; }, "The model takes blue first");
  add_path(command, "--classes", "A text file with the names of each class on a line",
           options.classes);
  add_path(command, "--tokenizer", "tokenizer.json, or its folder", options.tokenizer);
  command.add_option("--max-length", options.max_length, "The most tokens of a text");
  add_repeated(command, "--text-column", "NAME", "A table's column of text",
               [&](Text text) { options.text_columns.push_back(text); });
  command.add_option("--label-column", options.label_column, "A table's column of labels")
      ->type_name("NAME");
}

void add_machine(CLI::App& command, LoadOptions& options) {
  command
      .add_option("--machine", options.machine,
                  "Whose winner to use (default: the most like this one)")
      ->type_name("NAME");
}

CLI::App& add_change(CLI::App& command, Text ending, ChangeArgs& args, TrialOptions& options) {
  command.add_option("MODEL", args.model, "A model that `optimize` takes")
      ->type_name("")
      ->required();
  add_path(command, "--data", "Samples, to fit the change and to measure it", args.data)
      ->required();
  add_path(command, "-o,--output",
           strf("The ONNX file to write (default: NAME.{}.onnx, here)", ending), args.output);
  add_budget(command, "Write nothing and exit with 1 if the loss may be larger", options.max_drop);
  command
      .add_option("--metric", options.metric, "error, top1 or cosine (default: as for optimize)")
      ->type_name("NAME");
  command
      .add_option("--runtime", options.runtime,
                  strf("Where it is measured: one of {} (default: {})", join(runtime_names()),
                       options.runtime))
      ->type_name("NAME");
  command.add_option("--batch", options.batch, "Samples per call (default: 1 or the model's own)");
  command.add_option("--threads", options.threads, "Threads per call (default: all cores)");
  command.add_option("--seed", options.seed, strf("Of the split (default: {})", options.seed));
  add_data_options(command, options.data_options);
  return command;
}

}  // namespace

void add_common(CLI::App& command, Context& context) {
  add_repeated(command, "--library", "RUNTIME=PATH", "A runtime's shared library", [&](Text text) {
    const auto [runtime, path] = parse_library("--library", text);
    context.host.libraries[runtime] = path;
  });
  command.add_flag("--json", context.json, "Print the result, or the error, as JSON");
  command.add_flag("-q,--quiet", context.quiet, "Show no progress");
  add_value(command, "--config", "FILE", "Takes further options from it (default: burnish.toml)",
            [](Text) {});
  command.add_flag("--no-config", "Takes none from any file");
}

CLI::App& add_optimize(CLI::App& app, OptimizeArgs& args) {
  CLI::App& command =
      *app.add_subcommand("optimize", "Find the fastest version of a model that is still right");
  OptimizeOptions& options = args.options;
  command
      .add_option("MODEL", args.models,
                  "An ONNX, .pt2, TorchScript, .mlir, .keras or .nav file, a SavedModel, "
                  "file.py:factory, hf:owner/name, or a package to add this machine to")
      ->type_name("")
      ->required();
  add_path(command, "--data",
           "Samples: arrays, a folder of images, text or a table (default: random inputs)",
           args.data);
  add_budget(command, "The loss that is allowed; without it nothing lossy can win",
             options.max_drop);
  command
      .add_option("--metric", options.metric,
                  "error, top1, cosine or perplexity (default: perplexity for generating text, "
                  "top1 with labels, else the hub's, else error)")
      ->type_name("NAME");
  add_path(command, "-o,--output", "The package to write (default: NAME.burnish, here)",
           args.output);
  command
      .add_option("--goal", options.goal,
                  strf("latency, throughput or size (default: {})", options.goal))
      ->type_name("NAME");
  add_value(command, "--max-latency", "50ms",
            "For throughput: the time that 9 calls in 10 may take",
            [&](Text text) { options.max_latency = parse_latency("--max-latency", text); });
  command.add_option("--batch", options.batch,
                     "Samples per call (default: 1 or the model's own; throughput chooses)");
  command.add_option("--threads", options.threads,
                     "Threads per call, or for throughput in all (default: up to the cores)");
  add_value(command, "--time-limit", "TIME",
            strf("The command's time, downloads and a framework's export aside: 90s, 10m, 1h "
                 "(default: {:g}m)",
                 options.time_limit / 60),
            [&](Text text) { options.time_limit = parse_duration("--time-limit", text); });
  command.add_option("--atol", options.atol,
                     strf("The absolute tolerance of lossless (default: {})", options.atol));
  command.add_option("--rtol", options.rtol,
                     strf("The relative tolerance of lossless (default: {})", options.rtol));
  command.add_option("--seed", options.seed,
                     strf("Of the split and of random inputs (default: {})", options.seed));
  command
      .add_option("--device", options.device,
                  "cpu, or cuda to try the GPU's ONNX providers (default: cpu)")
      ->type_name("NAME");
  add_repeated(command, "--runtime", "NAME",
               strf("A runtime that may win: {}, or the framework's (default: all)",
                    join(all_runtime_names())),
               [&](Text text) { options.runtimes.push_back(text); });
  add_shapes(command, "The shape of a random input", options.shapes);
  command
      .add_option("--machine", options.machine, "A name for this kind of machine in the package")
      ->type_name("NAME");
  add_path(command, "--cache",
           "A folder for kept exports and statistics, and then also for outputs on the samples",
           options.cache);
  add_value(command, "--cache-limit", "SIZE",
            strf("Its greatest size; 0 for no cache (default: {}GB)",
                 options.cache_limit / 1'000'000'000),
            [&](Text text) { options.cache_limit = parse_bytes("--cache-limit", text); });
  command.add_option("--ray", args.ray, "Run on that Ray cluster, which takes several models")
      ->type_name("ADDRESS");
  add_repeated(command, "--node", "KEY=VALUE", "With --ray, a kind of node by its labels, or each",
               [&](Text text) { args.nodes.push_back(text); });
  add_data_options(command, options.data_options);
  return command;
}

CLI::App& add_run(CLI::App& app, RunArgs& args) {
  CLI::App& command = *app.add_subcommand("run", "Run a package on samples, and save its outputs");
  add_path(command, "PACKAGE", "A folder that `optimize` wrote", args.package)->required();
  add_path(command, "--data", "Samples", args.data)->required();
  add_path(command, "-o,--output", "The .npz to write", args.output)->required();
  command.add_option("--batch", args.batch, "Samples per call");
  command.add_option("--threads", args.load.threads, "Threads in all (default: as measured)");
  add_machine(command, args.load);
  add_data_options(command, args.data_options);
  return command;
}

CLI::App& add_verify(CLI::App& app, VerifyArgs& args) {
  CLI::App& command =
      *app.add_subcommand("verify", "Check a package's answers and speed on this machine");
  add_path(command, "PACKAGE", "A folder that `optimize` wrote", args.package)->required();
  add_path(command, "--data", "Samples", args.data)->required();
  add_budget(command, "The loss that is allowed (default: the package's)", args.options.max_drop);
  add_value(command, "--min-speedup", "1.5", "The least speed-up that passes",
            [&](Text text) { args.options.min_speedup = parse_ratio("--min-speedup", text); });
  add_machine(command, args.load);
  command.add_flag("--markdown", args.markdown, "Print a summary for a pull request");
  add_repeated(command, "-o,--output", "PATH", "A .md or .json file to write",
               [&](Text text) { args.outputs.emplace_back(text); });
  add_data_options(command, args.options.data_options);
  return command;
}

CLI::App& add_export(CLI::App& app, ExportArgs& args) {
  CLI::App& command =
      *app.add_subcommand("export", "Write a package's model for a stock runtime, or for Triton");
  ExportOptions& options = args.options;
  add_path(command, "PACKAGE", "A folder that `optimize` wrote", args.package)->required();
  command
      .add_option("--to", options.to,
                  "engine (ONNX with the library of Burnish's engine), onnx, openvino or triton")
      ->type_name("NAME")
      ->required();
  add_path(command, "-o,--output",
           "The folder (default: NAME-engine, NAME-onnx, NAME-openvino or model_repository)",
           args.output);
  add_path(command, "--data", "Samples to compare it with the package on (default: random inputs)",
           args.data);
  command.add_option("--threads", args.load.threads, "Threads in all (default: as measured)");
  add_machine(command, args.load);
  CLI::App& triton = *command.add_option_group("Triton");
  triton.add_option("--name", options.name, "The model's name (default: the package's)")
      ->type_name("NAME");
  triton.add_option("--model-version", options.version, "Its version (default: the next)");
  triton
      .add_option("--backend", options.backend,
                  "engine, onnxruntime or openvino (default: the best variant's)")
      ->type_name("NAME");
  triton.add_option("--max-batch", options.max_batch, "0 for no batching (default: as measured)");
  triton.add_flag("--warmup", options.warmup, "Run a call before the model is ready");
  triton.add_flag("--response-cache", options.response_cache, "Let the server cache answers");
  triton.add_flag("--replace", options.replace, "Replace that version, and config.pbtxt");
  add_data_options(command, options.data_options);
  return command;
}

CLI::App& add_prune(CLI::App& app, ChangeArgs& args, PruneOptions& options) {
  CLI::App& command =
      *app.add_subcommand("prune", "Remove a share of the weights, and measure what that does");
  add_value(command, "--ratio", "0.2",
            strf("The share of the layers' weights to remove (default: {})", options.ratio),
            [&](Text text) { options.ratio = parse_share("--ratio", text); });
  command.add_flag("--unstructured", options.unstructured,
                   "Set the smallest weights to zero, instead of removing channels");
  return add_change(command, "pruned", args, options.trial);
}

CLI::App& add_quantize(CLI::App& app, ChangeArgs& args, QuantizeOptions& options) {
  CLI::App& command =
      *app.add_subcommand("quantize", "Turn a model into int8, and measure what that does");
  command
      .add_option("--ranges", options.ranges,
                  "static or dynamic (default: what the runtime runs well, by layer)")
      ->type_name("KIND");
  return add_change(command, "int8", args, options.trial);
}

CLI::App& add_bench(CLI::App& app, BenchArgs& args) {
  CLI::App& command =
      *app.add_subcommand("bench", "Compare what each technique buys, with no gate");
  BenchOptions& options = args.options;
  const auto add_name = [&](Text flag, std::string& value, Text help) {
    command.add_option(flag, value, help)->type_name(flag.starts_with('-') ? "NAME" : "");
  };
  const auto add_count = [&](Text flag, int& value, Text help) {
    command.add_option(flag, value, strf("{} (default: {})", help, value));
  };
  add_name("MODEL", args.model,
           "A model that `optimize` takes, or resnet, mobilenet, swin_t, vit, fcn, cnn, rnn, bert, "
           "t5 or gptneo");
  add_name("--model-name", args.model_name, "The same");
  add_name("--pretrained-model-name", options.pretrained_model_name,
           "A hub model, in place of a short name's usual one");
  command.add_flag("--random-weights", options.random_weights,
                   "Time a short name's architecture, and show no accuracy");
  command
      .add_option("--type", options.types,
                  "cpu, cuda, tensorrt, quantization, dynamic_quantization or pruning; one or "
                  "several (default: all that have a device)")
      ->type_name("NAME")
      ->delimiter(',');
  add_name("--device", options.device, "Where static int8 runs: cpu or cuda (default: both)");
  command.add_flag("--use-fp16", options.use_fp16, "Add rows in float16");
  command.add_flag("--use-jit", options.use_jit, "Add rows for TorchScript, and keep its file");
  add_path(command, "--model-dir", "That file's folder (default: here)", options.model_dir);
  add_path(command, "--model-filename", "Its name (default: NAME.torchscript.pt)",
           options.model_filename);
  add_value(command, "--pruning-ratio", "0.2",
            strf("The share of the weights to remove (default: {})", options.pruning_ratio),
            [&](Text text) { options.pruning_ratio = parse_share("--pruning-ratio", text); });
  command.add_flag("--structural-pruning", options.structural_pruning,
                   "Remove channels and heads, instead of setting weights to zero");
  command.add_option("--batch-size", options.batch_sizes, "One or several (default: 1)")
      ->delimiter(',');
  add_count("--n-runs", options.n_runs, "Passes over the samples");
  add_path(command, "--data", "Samples, as for `optimize` (default: random inputs)", args.data);
  add_path(command, "--data-dir", "Or a folder with a folder or file for each subset",
           options.data_dir);
  add_name("--subset-name", options.subset_name, "The one to use (default: val, or else test)");
  add_count("--dataset-size", options.dataset_size, "The samples to score, drawn across classes");
  add_count("--calibration-size", options.calibration_size, "The others, to calibrate on");
  add_name("--metric", options.metric, "As for `optimize`");
  command.add_option("--threads", options.threads, "Threads per call (default: all cores)");
  command.add_option("--seed", options.seed, strf("Of the draw (default: {})", options.seed));
  add_shapes(command, "The shape of a random input", options.shapes);
  command.add_flag("--markdown", args.markdown, "Print the tables as Markdown");
  add_repeated(command, "-o,--output", "PATH", "A .json, .md, .html or .txt file to write",
               [&](Text text) { args.outputs.emplace_back(text); });
  add_data_options(command, options.data_options);
  command.footer(
      strf("Texts are cut to {} tokens unless --max-length is given.", options.max_length));
  return command;
}

CLI::App& add_profile(CLI::App& app, ProfileArgs& args) {
  CLI::App& command =
      *app.add_subcommand("profile", "Show where the time goes, and how much is left to gain");
  ProfileOptions& options = args.options;
  command.add_option("MODEL", args.subject, "A package, or a model that `optimize` takes")
      ->type_name("")
      ->required();
  add_path(command, "--data", "Samples (default: random inputs)", args.data);
  command
      .add_option("--runtime", options.runtime,
                  strf("One of {} (default: the package's, or {})", join(runtime_names()),
                       kReferenceRuntime))
      ->type_name("NAME");
  command
      .add_option("--precision", options.precision,
                  "f32, bf16 or f16 (default: the package's, or f32)")
      ->type_name("NAME");
  command.add_option("--batch", options.batch, "Samples per call (default: the package's, or 1)");
  command.add_option("--threads", options.threads,
                     "Threads per call (default: the package's, or all cores)");
  command.add_option("--top", options.top,
                     strf("The slowest layers to show; 0 for all (default: {})", options.top));
  add_shapes(command, "The shape of a random input", options.shapes);
  add_data_options(command, options.data_options);
  return command;
}

CLI::App& add_cost(CLI::App& app, CostArgs& args) {
  CLI::App& command = *app.add_subcommand(
      "cost", "Count multiplications, bits and bytes, without running the model");
  CostOptions& options = args.options;
  command
      .add_option("MODEL", args.subject,
                  "A package, an HLO module proto, or a model that `optimize` takes")
      ->type_name("")
      ->required();
  add_shapes(command, "The shape of an input, or as AXIS=128 the size of an axis", options.shapes);
  add_path(command, "--data", "Samples, of which the first gives the shapes", args.example);
  command.add_option("--batch", options.batch,
                     "The samples in the inputs (default: their first axis)");
  add_repeated(command, "--input", "NAME", "An argument of HLO or StableHLO that is no weight",
               [&](Text text) { options.inputs.push_back(text); });
  command.add_option("--weight-bits", options.what_if.all.weights,
                     "What if the weights had this width?");
  command.add_option("--activation-bits", options.what_if.all.activations,
                     "And the activations this one?");
  add_repeated(command, "--layer-bits", "LAYER=8x4",
               "Activations by weights, in the first or last layer or by name", [&](Text text) {
                 options.what_if.layers.push_back(parse_layer_widths("--layer-bits", text));
               });
  add_path(command, "-o,--output", "A folder for compute_memory_cost.json", args.output);
  return command;
}

CLI::App& add_show(CLI::App& app, ShowArgs& args) {
  CLI::App& command = *app.add_subcommand("show", "Describe a model or a package");
  command
      .add_option("MODEL", args.subject, "An ONNX file, hf:owner/name, a SavedModel or a package")
      ->type_name("")
      ->required();
  command.add_flag("--graph", args.graph, "Print the graph as text; of a package, the winner's");
  return command;
}

CLI::App& add_cache(CLI::App& app, CacheArgs& args) {
  CLI::App& command = *app.add_subcommand("cache", "Show the size of the cache, or clear it");
  add_path(command, "--cache", "Its folder, if not the usual one", args.folder);
  command.add_flag("--clear", args.clear, "Remove all that it holds");
  return command;
}

}  // namespace burnish::cli
