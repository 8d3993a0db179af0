#include "cli/commands.h"

#include "burnish/base/format.h"

namespace burnish::cli {

std::vector<Command> commands_for(Arguments& a, Context& context) {
  const auto model = [&](const char* help) { return required({"MODEL", kModel, a.model, help}); };
  const auto data = [&](const char* help) { return Option("--data PATH", kPath, a.data, help); };
  const auto output = [](auto& target, const std::string& help) {
    return Option("-o,--output PATH", kPath, target, help);
  };
  const auto change = [&](const char* ending) {
    return Options{
        model("A model that `optimize` takes"),
        required(data("Samples, to fit the change and to measure it")),
        output(a.output, strf("The ONNX file to write (default: NAME.{}.onnx, here)", ending))};
  };
  const Option package = required({"PACKAGE", kPath, a.package, "A folder that `optimize` wrote"});
  const Option threads = {"--threads N", kWhole, a.load.threads,
                          "Threads in all (default: as measured)"};
  const Option machine = {"--machine NAME", kName, a.load.machine,
                          "Whose winner to use (default: the most like this one)"};

  const Option changes = {"--changes PATH", kPath, a.changes,
                          "An .html page of the samples whose answers change most"};

  const Options optimize = {
      required({"MODEL...", kModel, a.models,
                "An ONNX, .pt2, TorchScript, .mlir, .keras or .nav file, a SavedModel, "
                "file.py:factory, hf:owner/name, or a package to add this machine to"}),
      data("Samples: arrays, a folder of images, text or a table (default: random inputs)"),
      output(a.output, "The package to write (default: NAME.burnish, here)"),
      changes,
      {"-v,--verbose", kSwitch, a.verbose, "Print every candidate, with its intervals"}};
  const Options fleet = {
      {"--ray ADDRESS", kName, a.ray, "Run on that Ray cluster, which takes several models"},
      {"--node KEY=VALUE", kNames, a.nodes, "With --ray, a kind of node by its labels, or each"}};
  const Options run = {
      package,
      data("Samples, prompts or recordings"),
      output(a.output, "A .jsonl of answers (default: print them), or an .npz of outputs"),
      {"--batch N", kWhole, a.batch, "Samples per call"},
      threads,
      machine};
  const Options text = {
      {"--prompt TEXT", kName, a.prompt,
       "Print its continuation as it is made, in place of --data"},
      {"--no-chat", kSwitch, a.no_chat, "That prompt does not go through the chat template"},
      {"--greedy", kSwitch, a.greedy, "Do not sample, even if the model does by default"}};
  const Options speech = {
      {"--language CODE", kName, a.language, "That is spoken (default: detected)"},
      {"--timestamps", kSwitch, a.timestamps, "Print each segment with its times"}};
  const Options verify = {package,
                          required(data("Samples")),
                          machine,
                          {"--markdown", kSwitch, a.markdown, "Print a summary for a pull request"},
                          output(a.outputs, "A .md or .json file to write"),
                          changes};
  const Options exported = {
      package,
      output(a.output,
             "The folder (default: NAME-engine, NAME-onnx, NAME-openvino or model_repository)"),
      data("Samples to compare it with the package on (default: random inputs)"), threads, machine};
  const Options bench = {
      {"MODEL", kModel, a.model,
       "A model that `optimize` takes, or resnet, mobilenet, swin_t, vit, fcn, cnn, rnn, bert, t5 "
       "or gptneo"},
      {"--model-name NAME", kName, a.model_name, "The same"},
      data("Samples, as for `optimize` (default: random inputs)"),
      {"--markdown", kSwitch, a.markdown, "Print the tables as Markdown"},
      output(a.outputs, "A .json, .md, .html or .txt file to write")};
  const Options profile = {model("A package, or a model that `optimize` takes"),
                           data("Samples (default: random inputs)")};
  const Options cost = {model("A package, an HLO module proto, or a model that `optimize` takes"),
                        data("Samples, of which the first gives the shapes"),
                        output(a.output, "A folder for compute_memory_cost.json")};
  const Options show = {
      model("An ONNX file, hf:owner/name, a SavedModel or a package"),
      {"--graph", kSwitch, a.graph, "Print the graph as text; of a package, the winner's"}};
  const Options cache = {{"--cache PATH", kPath, a.cache, "Its folder, if not the usual one"},
                         {"--clear", kSwitch, a.clear, "Remove all that it holds"}};
  const Options common = {
      {"--library RUNTIME=PATH", kLibrary, context.host.libraries, "A runtime's shared library"},
      {"--json", kSwitch, context.json, "Print the result, or the error, as JSON"},
      {"-q,--quiet", kSwitch, context.quiet, "Show no progress"}};

  std::vector<Command> commands = {
      {"optimize", "Find the fastest version of a model that is still right", optimize_command,
       optimize + options_of(a.optimize) + fleet},
      {"run", "Answer samples with a package, generate text or transcribe speech", run_command,
       run +
           grouped("Generating text (the defaults are the model's own)",
                   text + options_of(a.generate)) +
           grouped("Transcribing speech", speech) + options_of(a.data_options)},
      {"verify", "Check a package's answers and speed on this machine", verify_command,
       verify + options_of(a.verify)},
      {"export", "Write a package's model for a stock runtime, or for Triton", export_command,
       exported + options_of(a.exported)},
      {"prune", "Remove a share of the weights, and measure what that does", prune_command,
       change("pruned") + options_of(a.prune)},
      {"quantize", "Turn a model into int8, and measure what that does", quantize_command,
       change("int8") + options_of(a.quantize)},
      {"bench", "Compare what each technique buys, with no budget", bench_command,
       bench + options_of(a.bench),
       strf("Texts are cut to {} tokens unless --max-length is given.", a.bench.max_length)},
      {"profile", "Show where the time goes, and how much is left to gain", profile_command,
       profile + options_of(a.profile)},
      {"cost", "Count multiplications, bits and bytes, without running the model", cost_command,
       cost + options_of(a.cost)},
      {"show", "Describe a model or a package", show_command, show},
      {"cache", "Show the size of the cache, or clear it", cache_command, cache},
      {"doctor", "Say which runtimes work here, and why the others do not", doctor_command},
  };
  for (Command& command : commands) command.options = command.options + common;
  return commands;
}

}  // namespace burnish::cli
