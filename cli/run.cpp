#include "burnish/api/run.h"

#include <nlohmann/json.hpp>

#include "burnish/api/generate_text.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

void check_output(const fs::path& output, const Arguments& args) {
  const auto refuse = [&](std::string_view cause, std::string_view next_step) {
    throw InputError(strf("the output '{}' {}.\n{}.", output.string(), cause, next_step));
  };
  std::error_code ignored;
  if (fs::equivalent(output, std::get<fs::path>(args.data), ignored)) {
    refuse("is the file of samples", "Give -o another name");
  }
  if (fs::is_directory(output, ignored)) refuse("is a folder", "Give -o the name of a file");
  if (output.extension() != ".npz" && output.extension() != ".jsonl")
    refuse("is not named as a .npz", "End its name in .npz, or in .jsonl for answers");

  const fs::path folder = fs::canonical(fs::absolute(output).parent_path(), ignored);
  if (!fs::is_directory(folder, ignored)) {
    refuse("is in a folder that does not exist", "Create the folder first");
  }
  for (fs::path outer = folder; outer.has_relative_path(); outer = outer.parent_path()) {
    if (fs::equivalent(outer, args.package, ignored)) {
      refuse("is inside the package", "Give -o a path outside it");
    }
  }
}

bool shapes_draws(const GenerateOptions& o) {
  return o.temperature || o.top_k || o.top_p || o.min_p;
}

// The seed does not count, as burnish.toml may give one to every command.
bool has_text_options(const Arguments& args) {
  const GenerateOptions& o = args.generate;
  return args.greedy || args.no_chat || shapes_draws(o) || o.do_sample || o.max_new_tokens ||
         o.min_new_tokens || o.num_beams || o.length_penalty || o.num_return_sequences ||
         o.repetition_penalty || o.no_repeat_ngram_size;
}

PromptOptions text_options(const Arguments& args) {
  PromptOptions options{args.generate, args.data_options, args.no_chat};
  std::optional<bool>& samples = options.generate.do_sample;
  if (!samples && shapes_draws(args.generate)) samples = true;
  if (args.greedy && samples.value_or(false))
    throw InputError("--greedy is given with options for sampling.\nLeave out one or the others.");
  if (args.greedy) samples = false;
  return options;
}

int run_prompt(const std::string& prompt, const Arguments& args, const Context& context) {
  if (args.output)
    throw InputError("--prompt prints its text, and takes no -o.\nLeave it out, or use --data.");
  const PromptOptions options = text_options(args);
  if (std::holds_alternative<fs::path>(args.data))
    context.host.warn("--data is not used, since there is a --prompt.");
  const Package package = load(args.package, args.load, context.host);
  if (context.json) {
    print_result(
        json_text({{"continuations", continue_prompt(package, prompt, options, context.host)}}));
    return kDone;
  }
  const auto records = continue_prompt(package, prompt, options, context.host, print_piece);
  for (size_t i = 0; records.size() > 1 && i < records.size(); ++i)
    print_piece((i > 0 ? "\n\n" : "") + records[i]["text"].get<std::string>());
  print_piece("\n");
  return kDone;
}

int run_prompts(const std::string& output, const Arguments& args, const Context& context) {
  if (args.no_chat)
    throw InputError("--no-chat goes only with --prompt.\nLeave it out, or give tokens as --data.");
  const PromptOptions options = text_options(args);
  const Package package = load(args.package, args.load, context.host);
  const size_t prompts =
      continue_to_file(package, args.data, options, args.batch, output, context.host);
  print_result(context.json ? json_text({{"output", output}, {"samples", prompts}})
                            : printable(strf("Wrote continuations of {} to {}",
                                             counted(prompts, "prompt"), output)));
  return kDone;
}

}  // namespace

int run_command(const Arguments& args, const Context& context) {
  const auto stored = package_at(args.package);
  const bool has_data = std::holds_alternative<fs::path>(args.data);
  if (args.output && has_data && !args.prompt) check_output(*args.output, args);
  const bool answers_file =
      stored && has_data && !args.prompt && (!args.output || args.output->extension() == ".jsonl");
  if (answers_file && stored->manifest.has_feature(kSpeech))
    return run_recordings(args, text_options(args).generate, context);
  if (!args.language.empty() || args.timestamps) {
    throw InputError(
        "--language and --timestamps are for a package of Whisper's family.\nGive "
        "such a package and a recording as --data, or leave them out.");
  }
  if (args.prompt) return run_prompt(*args.prompt, args, context);
  if (answers_file && !stored->manifest.has_feature(kGeneration) && !has_text_options(args))
    return run_task(args, context);
  if (!has_data || !args.output) {
    throw InputError(strf("{} is required.\nRun `burnish run --help` for the usage.",
                          has_data ? "--output" : "--prompt or --data"));
  }
  const std::string output = *args.output;
  if (args.output->extension() == ".jsonl") return run_prompts(output, args, context);
  if (has_text_options(args)) {
    throw InputError(
        strf("options for generating text are given, but '{}' would hold one call's "
             "outputs.\nEnd its name in .jsonl, or leave them out.",
             output));
  }
  const Package package = load(args.package, args.load, context.host);
  const size_t samples =
      run_to_file(package, args.data, args.data_options, args.batch, output, context.host);

  const auto arrays = names_of(package.outputs());
  print_result(context.json
                   ? json_text({{"output", output}, {"samples", samples}, {"arrays", arrays}})
                   : printable(strf("Wrote {} for {} to {}", quoted_list(arrays),
                                    counted(samples, "sample"), output)));
  return kDone;
}

}  // namespace burnish::cli
