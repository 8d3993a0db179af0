#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "burnish/runtime/framework.h"
#include "burnish/workloads/speech.h"

namespace burnish {

// The files of a model. A text model's first is its step graph.
struct Graphs {
  std::filesystem::path model;
  std::filesystem::path encoder;  // may be empty
};

// A model that generates text: a framework's, or a package's, which has no `decoder`.
struct Generator : Generation {
  std::string call;  // JSON, as a package stores it
  int64_t words = 0;
  int64_t pad = 0;
  std::vector<int64_t> ends;
  std::optional<int64_t> start;  // the first token of an encoder-decoder's answer
  int64_t positions = INT32_MAX;
  int64_t attention_window = 0;  // zero if a token may look back any distance
  std::optional<Speech> speech;  // if its first input is kFeatures

  bool encodes() const { return start.has_value(); }
  // The sizes of its first input but the batch. For speech, these are the bands and the frames.
  Shape window() const;
};

// Throws InputError if these are no text model's.
Generator generator_for(Generation generation, const std::vector<ValueInfo>& outputs,
                        const std::string& call);

}  // namespace burnish
