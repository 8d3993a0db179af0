#pragma once

#include <functional>
#include <string>
#include <vector>

#include "burnish/generation/decoder.h"
#include "burnish/workloads/generator.h"

namespace burnish {

struct TranscribeOptions {
  GenerateOptions generate;  // with the model's config already
  // As language_token() and task_token() take them.
  std::string language;
  std::string task;
  bool timestamps = false;              // a recording that is longer than a window always has them
  std::function<void()> before_window;  // may throw, to stop
};

struct Segment {
  double start = 0;  // seconds
  double end = 0;
  Tokens tokens;  // of its text alone
};

struct Transcript {
  std::string language;  // empty for a model of one language
  std::vector<Segment> segments;

  Tokens tokens() const;
};

// `features` are f32[bands, frames]. Each window starts where the last whole segment of the one
// before it ended. The language is detected in the first.
Transcript transcribe_features(const Generator& generator, Decoder& decoder, const Tensor& features,
                               const TranscribeOptions& options);

}  // namespace burnish
