#include "burnish/api/changed_words.h"

#include <algorithm>
#include <cctype>

#include "burnish/api/transcribe.h"
#include "burnish/base/edits.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/workloads/prompts.h"

namespace burnish {
namespace {

constexpr size_t kMostTranscribed = 24;

std::vector<std::string> plain_words(const std::string& text) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : text) {
    if (std::isspace(letter) != 0) {
      words.emplace_back();
    } else if (std::ispunct(letter) == 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    }
  }
  std::erase(words, "");
  return words;
}

std::vector<std::string> transcripts_by(const Job& job, const Candidate& row,
                                        const std::vector<Prompt>& recordings,
                                        Tokenizer& tokenizer) {
  const Generator& generator = *job.generation();
  Runtime* runtime = job.runtime_named(row.runtime);
  if (!runtime || row.encoder.empty()) throw InternalError("a model of speech has no graphs.");
  const auto model = runtime->open_text(row.files.front(), row.encoder.front(), row.settings);
  const auto decoder = model->decoder();
  const TranscribeOptions options{read_generation_config(Json::parse(generator.call)).options};
  std::vector<std::string> texts;
  job.watch.each("Transcribing with " + row.name, recordings.size(), [&](size_t i) {
    const Transcript own =
        transcribe_features(generator, *decoder, recordings[i].features, options);
    texts.push_back(tokenizer.reader({})(own.tokens(), true));
  });
  return texts;
}

// Over those that have a reference.
std::string edited_share(const std::vector<std::string>& references,
                         const std::vector<std::string>& texts) {
  WordEdits all;
  for (size_t i = 0; i < texts.size(); ++i) {
    const WordEdits own = word_edits(references[i], texts[i]);
    if (own.words > 0) all = {all.edits + own.edits, all.words + own.words};
  }
  return strf("{} of {} ({})", all.edits, counted(all.words, "word"),
              percent(static_cast<double>(all.edits) /
                      static_cast<double>(std::max<size_t>(all.words, 1))));
}

std::string compare_words(const Job& job, const Result& result, Tokenizer& tokenizer) {
  const Prompts prompts(*job.generation(), job.data.samples());
  std::vector<Prompt> recordings;
  std::vector<std::string> given;
  for (size_t i = 0; i < std::min(result.held_out.size(), kMostTranscribed); ++i) {
    recordings.push_back(prompts.whole(result.held_out[i]));
    given.push_back(tokenizer.reader({})(recordings.back().continuation, true));
  }
  const auto before = transcripts_by(job, result.candidates[result.shipped.back().candidate],
                                     recordings, tokenizer);
  const auto after = transcripts_by(job, result.candidates[result.winner], recordings, tokenizer);
  std::string note =
      strf("On {}, the winner's transcripts differ from the lossless model's in {}.",
           counted(recordings.size(), "held-out recording"), edited_share(before, after));
  if (std::ranges::all_of(given, &std::string::empty)) return note;
  return note +
         strf(" Against your transcripts, the winner errs in {}, and the lossless model in {}.",
              edited_share(given, after), edited_share(given, before));
}

}  // namespace

WordEdits word_edits(const std::string& reference, const std::string& text) {
  const std::vector<std::string> from = plain_words(reference);
  return {edit_distance(from, plain_words(text)), from.size()};
}

void note_changed_words(const Job& job, const SideFiles& side_files, const Host& host,
                        Result& result) {
  if (!job.generation() || !job.generation()->speech || !host.open_tokenizer ||
      !side_files.contains("tokenizer.json") || result.shipped.empty() ||
      result.candidates[result.winner].lossless) {
    return;
  }
  job.watch.set_limit(INFINITY);
  try {
    result.notes.push_back(compare_words(job, result, *host.open_tokenizer(side_files)));
  } catch (const Stopped& stopped) {
    result.notes.push_back(strf("The change in words was not measured ({}).", stopped.what()));
  } catch (const RuntimeFailure& failure) {
    result.notes.push_back("The change in words was not measured: " + excuse(failure));
  }
  result.elapsed = job.watch.elapsed();
}

}  // namespace burnish
