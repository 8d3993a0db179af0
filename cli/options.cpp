#include "cli/options.h"

#include <algorithm>

#include "burnish/backends/backends.h"
#include "burnish/base/format.h"

namespace burnish::cli {
namespace {

std::string with_default(std::string_view help, const auto& value) {
  return strf("{} (default: {})", help, value);
}

Option shapes_option(std::map<std::string, Shape>& shapes,
                     const char* help = "The shape of a random input") {
  return {"--shape NAME=1x3x224x224", kNamedShape, shapes, help, "shapes"};
}

Options trial_options(TrialOptions& o) {
  const Options rows = {
      {"--max-drop 1%", kShare, o.max_drop,
       "Write nothing and exit with 1 if the loss may be larger"},
      {"--metric NAME", kName, o.metric, "As for `optimize`"},
      {"--runtime NAME", kName, o.runtime,
       with_default("Where it is measured: one of " + join(runtime_names()), o.runtime)},
      {"--batch N", kWhole, o.batch, "Samples per call (default: 1 or the model's own)"},
      {"--threads N", kWhole, o.threads, "Threads per call (default: all cores)"},
      {"--seed N", kSeed, o.seed, with_default("Of the split", o.seed)},
  };
  return rows + options_of(o.data_options);
}

}  // namespace

Option::Option(std::string_view usage, KindTraits traits, std::string help,
               std::string_view keyword)
    : help(std::move(help)), traits(traits), takes_several(usage.ends_with("...")) {
  if (takes_several) usage.remove_suffix(3);
  flags = usage.substr(0, usage.find(' '));
  if (flags.size() < usage.size()) placeholder = usage.substr(flags.size() + 1);
  for (const char letter : is_positional() ? flags : flags.substr(flags.find("--") + 2))
    key += static_cast<char>(std::tolower(letter));
  this->keyword = keyword.empty() ? key : keyword;
  std::ranges::replace(this->keyword, '-', '_');
}

void Option::parse(std::string_view name, std::string_view text) const {
  const bool is_list = takes_several && !is_positional();
  for (const auto part : is_list ? split_at_commas(text) : std::vector{text}) set_(name, part);
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Option required(Option option) {
  option.required = true;
  return option;
}

Options grouped(const std::string& heading, Options options) {
  for (Option& option : options) option.group = heading;
  return options;
}

Options options_of(DataOptions& o) {
  const Options rows = {
      {"--image-size 224|HxW", kSizes, o.image_size, "The size that the model takes"},
      {"--resize N", kWhole, o.resize, "The short side before the crop; 0 for no crop"},
      {"--interpolation NAME", kName, o.interpolation, "nearest, bilinear, bicubic or lanczos"},
      {"--scale 1/255", kNumber, o.scale, "Multiplies pixel values from 0 to 255"},
      {"--mean R,G,B", kNumbers, o.mean, "Is subtracted after scaling"},
      {"--std R,G,B", kNumbers, o.std, "Divides after that"},
      {"--bgr", kSwitch, o.bgr, "The model takes blue first"},
      {"--classes PATH", kPath, o.classes, "A text file with the names of each class on a line"},
      {"--tokenizer PATH", kPath, o.tokenizer, "tokenizer.json, or its folder"},
      {"--max-length N", kWhole, o.max_length, "The most tokens of a text"},
      {"--text-column NAME", kNames, o.text_columns, "A table's column of text"},
      {"--label-column NAME", kName, o.label_column, "A table's column of labels"},
      {"--task NAME", kName, o.task,
       "What the model does, such as embedding; to run Whisper, transcribe or translate"},
      {"--query-prompt TEXT", kName, o.query_prompt, "What an embedder reads before each query"},
      {"--passage-prompt TEXT", kName, o.passage_prompt, "And before each passage"},
  };
  return grouped("Images, text and tables (the defaults are the model's own)", rows);
}

Options options_of(OptimizeOptions& o) {
  const Options rows = {
      {"--max-drop 1%", kShare, o.max_drop,
       "The loss that is allowed; without it nothing lossy can win"},
      {"--metric NAME", kMetric, o.metric,
       "error, top1, cosine, perplexity, or a task's such as ndcg (default: perplexity if it "
       "generates text, else the task's, top1 with labels, the hub model's, or error)"},
      {"--goal NAME", kName, o.goal, with_default("latency, throughput or size", o.goal)},
      {"--max-latency 50ms", kLatency, o.max_latency,
       "For throughput: the time that 9 calls in 10 may take"},
      {"--batch N", kWhole, o.batch,
       "Samples per call (default: 1 or the model's own; throughput chooses)"},
      {"--threads N", kWhole, o.threads,
       "Threads per call, or for throughput in all (default: up to the cores)"},
      {"--time-limit TIME", kDuration, o.time_limit,
       with_default("The command's time, downloads and a framework's export aside: 90s, 10m, 1h",
                    strf("{:g}m, or up to 30m for a slow model", o.time_limit / 60))},
      {"--atol X", kNumber, o.atol, with_default("The absolute tolerance of lossless", o.atol)},
      {"--rtol X", kNumber, o.rtol, with_default("The relative tolerance of lossless", o.rtol)},
      {"--seed N", kSeed, o.seed, with_default("Of the split and of random inputs", o.seed)},
      {"--device NAME", kName, o.device,
       "cpu, or cuda to try the GPU's ONNX providers (default: cpu)"},
      {"--runtime NAME", kNames, o.runtimes,
       strf("A runtime that may win: {}, or the framework's (default: all)",
            join(all_runtime_names())),
       "runtimes"},
      shapes_option(o.shapes),
      {"--machine NAME", kName, o.machine, "A name for this kind of machine in the package"},
      {"--cache PATH", kPath, o.cache,
       "A folder for kept exports and statistics, and then also for outputs on the samples"},
      {"--cache-limit SIZE", kBytes, o.cache_limit,
       strf("Its greatest size; 0 for no cache (default: {}GB)", o.cache_limit / 1'000'000'000)},
  };
  return rows + options_of(o.data_options);
}

Options options_of(GenerateOptions& o) {
  return {
      {"--max-new-tokens N", kWhole, o.max_new_tokens, "The most tokens to add"},
      {"--min-new-tokens N", kWhole, o.min_new_tokens, "The fewest before a stop token"},
      {"--num-beams N", kWhole, o.num_beams, "Search with this many beams"},
      {"--length-penalty X", kNumber, o.length_penalty,
       "The greater, the longer the beam that wins"},
      {"--num-return-sequences N", kWhole, o.num_return_sequences, "Continuations for each prompt"},
      {"--do-sample", kSwitch, o.do_sample, "Draw each token; the next four imply it"},
      {"--temperature X", kNumber, o.temperature, "Divides the logits"},
      {"--top-k N", kWhole, o.top_k, "Draw from so many words; 0 for all"},
      {"--top-p X", kNumber, o.top_p, "Draw from the likeliest words that have this probability"},
      {"--min-p X", kNumber, o.min_p, "Draw from words with this share of the best's probability"},
      {"--seed N", kSeed, o.seed, "Of the draws (default: another in each run)"},
      {"--repetition-penalty X", kNumber, o.repetition_penalty, "Above 1, words repeat less"},
      {"--no-repeat-ngram-size N", kWhole, o.no_repeat_ngram_size,
       "No run of N tokens comes twice"},
      {"--full-logits", kSwitch, o.full_logits, "Score every word exactly, without a shortlist"},
  };
}

Options options_of(VerifyOptions& o) {
  const Options rows = {
      {"--max-drop 1%", kShare, o.max_drop, "The loss that is allowed (default: the package's)"},
      {"--min-speedup 1.5", kRatio, o.min_speedup, "The least speed-up that passes"},
  };
  return rows + options_of(o.data_options);
}

Options options_of(ExportOptions& o) {
  const Option to = {
      "--to NAME", kName, o.to,
      "engine (ONNX with the library of Burnish's engine), onnx, openvino or triton"};
  const Options triton = {
      {"--name NAME", kName, o.name, "The model's name (default: the package's)"},
      {"--model-version N", kWhole, o.version, "Its version (default: the next)"},
      {"--backend NAME", kName, o.backend,
       "engine, onnxruntime or openvino (default: the best variant's)"},
      {"--max-batch N", kWhole, o.max_batch, "0 for no batching (default: as measured)"},
      {"--warmup", kSwitch, o.warmup, "Run a call before the model is ready"},
      {"--response-cache", kSwitch, o.response_cache, "Let the server cache answers"},
      {"--replace", kSwitch, o.replace, "Replace that version, and config.pbtxt"},
  };
  return Options{required(to)} + grouped("Triton", triton) + options_of(o.data_options);
}

Options options_of(PruneOptions& o) {
  const Options rows = {
      {"--ratio 0.2", kShare, o.ratio,
       with_default("The share of the layers' weights to remove", o.ratio)},
      {"--unstructured", kSwitch, o.unstructured,
       "Set the smallest weights to zero, instead of removing channels"},
  };
  return rows + trial_options(o.trial);
}

Options options_of(QuantizeOptions& o) {
  const Options rows = {
      {"--ranges KIND", kName, o.ranges,
       "static or dynamic (default: what the runtime runs well, by layer)"},
  };
  return rows + trial_options(o.trial);
}

Options options_of(BenchOptions& o) {
  const Options rows = {
      {"--pretrained-model-name NAME", kName, o.pretrained_model_name,
       "A hub model, in place of a short name's usual one"},
      {"--random-weights", kSwitch, o.random_weights,
       "Time a short name's architecture, and show no accuracy"},
      {"--type NAME...", kNames, o.types,
       "cpu, cuda, tensorrt, quantization, dynamic_quantization or pruning; one or several "
       "(default: all that have a device)",
       "types"},
      {"--device NAME", kName, o.device, "Where static int8 runs: cpu or cuda (default: both)"},
      {"--use-fp16", kSwitch, o.use_fp16, "Add rows in float16"},
      {"--use-jit", kSwitch, o.use_jit, "Add rows for TorchScript, and keep its file"},
      {"--model-dir PATH", kPath, o.model_dir, "That file's folder (default: here)"},
      {"--model-filename PATH", kFileName, o.model_filename,
       "Its name (default: NAME.torchscript.pt)"},
      {"--pruning-ratio 0.2", kShare, o.pruning_ratio,
       with_default("The share of the weights to remove", o.pruning_ratio)},
      {"--structural-pruning", kSwitch, o.structural_pruning,
       "Remove channels and heads, instead of setting weights to zero"},
      {"--batch-size N...", kWholes, o.batch_sizes,
       "One or several (default: 1 or the model's own)", "batch_sizes"},
      {"--n-runs N", kWhole, o.n_runs, with_default("Passes over the samples", o.n_runs)},
      {"--data-dir PATH", kPath, o.data_dir, "Samples, as a folder or file for each subset"},
      {"--subset-name NAME", kName, o.subset_name, "The one to use (default: val, or else test)"},
      {"--dataset-size N", kWhole, o.dataset_size,
       with_default("The samples to score, drawn across classes", o.dataset_size)},
      {"--calibration-size N", kWhole, o.calibration_size,
       with_default("The others, to calibrate on", o.calibration_size)},
      {"--metric NAME", kName, o.metric, "As for `optimize`"},
      {"--threads N", kWhole, o.threads, "Threads per call (default: all cores)"},
      {"--seed N", kSeed, o.seed, with_default("Of the draw", o.seed)},
      shapes_option(o.shapes),
  };
  return rows + options_of(o.data_options);
}

Options options_of(ProfileOptions& o) {
  const Options rows = {
      {"--runtime NAME", kName, o.runtime,
       strf("One of {} (default: the package's, or {})", join(runtime_names()), kReferenceRuntime)},
      {"--precision NAME", kName, o.precision, "f32, bf16 or f16 (default: the package's, or f32)"},
      {"--batch N", kWhole, o.batch, "Samples per call (default: the package's, or 1)"},
      {"--threads N", kWhole, o.threads, "Threads per call (default: the package's, or all cores)"},
      {"--top N", kWhole, o.top, with_default("The slowest layers to show; 0 for all", o.top)},
      shapes_option(o.shapes),
  };
  return rows + options_of(o.data_options);
}

Options options_of(CostOptions& o) {
  return {
      shapes_option(o.shapes, "The shape of an input, or as AXIS=128 the size of an axis"),
      {"--batch N", kWhole, o.batch, "The samples in the inputs (default: their first axis)"},
      {"--input NAME", kNames, o.inputs, "An argument of HLO or StableHLO that is no weight",
       "inputs"},
      {"--weight-bits N", kWhole, o.what_if.all.weights, "What if the weights had this width?"},
      {"--activation-bits N", kWhole, o.what_if.all.activations, "And the activations this one?"},
      {"--layer-bits LAYER=8x4", kLayerBits, o.what_if.layers,
       "Activations by weights, in the first or last layer or by name"},
  };
}

}  // namespace burnish::cli
