#pragma once

#include <functional>

#include "burnish/api/generate_text.h"
#include "burnish/runtime/generation_config.h"
#include "burnish/workloads/transcription.h"

// Recordings as text, through the host's reader and tokenizer.

namespace burnish {

// Throws InputError unless the package transcribes speech, and has the options' language and task.
Generator transcriber_of(const Package& package, const TranscribeOptions& options);

// Those of a config that has the package's own. Throws Unsupported if a setting would be ignored.
GenerateOptions transcribing_options(GenerationConfig config);

// The keys are in docs/generation.md. `features` are f32[bands, frames].
Json transcribe(const Package& package, const Tensor& features, const TranscribeOptions& options,
                Tokenizer& tokenizer);

// Hands over a record, with its `file`, for the recording or for each one in the folder. The
// options' settings go over the package's own.
void transcribe_files(const Package& package, const fs::path& recordings, TranscribeOptions options,
                      const DataOptions& data_options, const Host& host,
                      const std::function<void(const Json&)>& receive);

}  // namespace burnish
