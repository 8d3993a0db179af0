#include "burnish/api/transcribe.h"

#include <nlohmann/json.hpp>

#include "burnish/api/workload.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

std::string trimmed_text(Tokenizer& tokenizer, const Tokens& tokens) {
  const std::string text = tokenizer.reader({})(tokens, true);
  const size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

// Without the noise of binary fractions.
double in_hundredths(double seconds) { return std::round(100 * seconds) / 100; }

}  // namespace

Generator transcriber_of(const Package& package, const TranscribeOptions& options) {
  const Package::State& state = package.state();
  require_variants(state, "run");
  std::optional<Generator> generator =
      workload_of(state.folder.manifest, state.report)->generator();
  if (!generator || !generator->speech) {
    throw InputError(
        "the package does not transcribe speech.\nOptimize a model that does, such as "
        "hf:openai/whisper-tiny.");
  }
  language_token(*generator->speech, options.language);
  task_token(*generator->speech, options.task);
  return std::move(*generator);
}

GenerateOptions transcribing_options(GenerationConfig config) {
  std::erase_if(config.lacking, is_speech_setting);
  if (config.lacking.empty()) return std::move(config.options);
  throw Unsupported(
      strf("transcribing does not have the setting {}.\nLeave it out. If it is in the model's "
           "generation config, set it to None from Python.",
           quoted_list(config.lacking)));
}

Json transcribe(const Package& package, const Tensor& features, const TranscribeOptions& options,
                Tokenizer& tokenizer) {
  const Generator generator = transcriber_of(package, options);
  const auto decoder =
      open_decoder(package, options.generate.full_logits ? Logits::full : Logits::usual);
  const Transcript transcript = transcribe_features(generator, *decoder, features, options);
  Json segments = Json::array();
  for (const Segment& segment : transcript.segments) {
    segments.push_back({{"start", in_hundredths(segment.start)},
                        {"end", in_hundredths(segment.end)},
                        {"text", trimmed_text(tokenizer, segment.tokens)}});
  }
  return {{"text", trimmed_text(tokenizer, transcript.tokens())},
          {"language", transcript.language.empty() ? Json() : Json(transcript.language)},
          {"segments", std::move(segments)}};
}

void transcribe_files(const Package& package, const fs::path& recordings, TranscribeOptions options,
                      const DataOptions& data_options, const Host& host,
                      const std::function<void(const Json&)>& receive) {
  const Generator generator = transcriber_of(package, options);
  options.generate =
      transcribing_options(over_generation_config(package.state().call.json, options.generate));
  require_service(host.read_recordings && host.open_tokenizer, "read_recordings",
                  "transcribing " + recordings.string());
  ScratchFolder scratch;
  const SideFiles side_files = intake_of(package, data_options, scratch).side_files;
  const auto tokenizer = host.open_tokenizer(side_files);
  const Watch watch = watch_for(host);
  options.before_window = [&] { watch.check(); };
  try {
    host.read_recordings(recordings, side_files, generator.window(),
                         [&](const fs::path& file, const Tensor& features) {
                           Json record = {{"file", file.string()}};
                           record.update(transcribe(package, features, options, *tokenizer));
                           receive(record);
                         });
  } catch (const Stopped&) {
    throw RuntimeFailure("the run was interrupted.");
  }
}

}  // namespace burnish
