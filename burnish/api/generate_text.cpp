#include "burnish/api/generate_text.h"

#include <algorithm>

#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/workload.h"
#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/workloads/prompts.h"

namespace burnish {
namespace {

// An encoder's prompt is answered, not continued.
Tokenizer::Reader reader_after(const Package& package, Tokenizer& tokenizer, const Tokens& prompt) {
  return tokenizer.reader(package.state().has_input(kDecoderTokens) ? Tokens() : prompt);
}

// `tokenizer` may be null.
Json continuation_record(const Package& package, Tokenizer* tokenizer, size_t index,
                         const Tokens& prompt, const Continuation& result) {
  Json record = {{"index", index}};
  if (tokenizer) {
    record["prompt"] = tokenizer->spell(prompt);
    record["text"] = reader_after(package, *tokenizer, prompt)(
        {result.tokens.begin(), result.tokens.end() - (result.ended ? 1 : 0)}, true);
  }
  record["tokens"] = result.tokens;
  record["ended"] = result.ended;
  if (result.score) record["score"] = *result.score;
  return record;
}

std::vector<Continuation> continue_tokens(const Package& package,
                                          const std::vector<Tokens>& prompts,
                                          const GenerateOptions& options) {
  const Generating call = start_generating(package, padded_prompts(package, prompts, options),
                                           options, kUsualNewTokensOfText);
  return finish_decoding(*call.loop, options);
}

}  // namespace

std::vector<Json> continue_prompt(const Package& package, const std::string& prompt,
                                  const PromptOptions& given, const Host& host,
                                  const std::function<bool(const std::string&)>& stream) {
  GenerateOptions options = generate_options(package, given.generate);
  require_service(!!host.open_tokenizer, "open_tokenizer", "a prompt of text",
                  "give tokens in an .npz as --data");
  ScratchFolder scratch;
  const auto tokenizer =
      host.open_tokenizer(intake_of(package, given.data_options, scratch).side_files);
  const Tokens tokens = tokenizer->encode(prompt, !given.no_chat);

  const bool is_one = stream && options.num_return_sequences.value_or(1) == 1;
  const Tokens stops = options.eos_token_id.value_or(Tokens());
  const Tokenizer::Reader read = reader_after(package, *tokenizer, tokens);
  bool goes_on = true;
  if (is_one && options.num_beams.value_or(1) == 1) {
    options.on_tokens = [&](std::span<const int64_t> newest) {
      if (std::ranges::count(stops, newest[0]) == 0) goes_on = stream(read({newest[0]}, false));
    };
    options.stop_requested = [&] { return !goes_on; };
  }
  std::vector<Json> records;
  for (const Continuation& result : continue_tokens(package, {tokens}, options))
    records.push_back(continuation_record(package, tokenizer.get(), 0, tokens, result));
  if (is_one && goes_on)
    stream(options.on_tokens ? read({}, true) : records.front()["text"].get<std::string>());
  return records;
}

size_t continue_to_file(const Package& package, const Data& data, const PromptOptions& given,
                        std::optional<int> batch, const fs::path& output, const Host& host) {
  check_file_target(output);
  GenerateOptions options = generate_options(package, given.generate);
  std::vector<std::string> notes;
  ScratchFolder scratch;
  const Package::State& state = package.state();
  const std::optional<Generator> generator =
      workload_of(state.folder.manifest, state.report)->generator();
  if (!generator) throw InternalError("the package generates no text.");
  std::vector<std::string> unheeded;  // on cuts, and the prompts are used whole
  const Intake intake =
      for_prompts(intake_of(package, given.data_options, scratch), *generator, false, unheeded);
  const Dataset dataset = open_dataset(data, intake, {}, host, notes);
  const Prompts read(*generator, dataset.samples());
  for (const std::string& note : notes) warn(host, note);
  const bool has_tokenizer = host.open_tokenizer && intake.side_files.contains("tokenizer.json");
  const auto tokenizer = has_tokenizer ? host.open_tokenizer(intake.side_files) : nullptr;

  const size_t rows = dataset.batch(batch ? batch : state.report.batch);
  std::string lines;
  try {
    watch_for(host).each("Generating", (dataset.size() + rows - 1) / rows, [&](size_t round) {
      std::vector<Tokens> prompts;
      for (size_t i = round * rows; i < dataset.size() && prompts.size() < rows; ++i)
        prompts.push_back(read.whole(i).tokens);
      const std::vector<Continuation> results = continue_tokens(package, prompts, options);
      for (size_t i = 0; i < results.size(); ++i) {
        const size_t row = i / (results.size() / prompts.size());
        lines += continuation_record(package, tokenizer.get(), round * rows + row, prompts[row],
                                     results[i])
                     .dump() +
                 "\n";
      }
      // Or equal prompts would get equal draws.
      if (options.seed) ++*options.seed;
    });
  } catch (const Stopped&) {
    throw RuntimeFailure("the run was interrupted, and nothing was written.");
  }
  write_file_atomically(output, [&](const fs::path& file) { write_file(file, lines); });
  return dataset.size();
}

}  // namespace burnish
