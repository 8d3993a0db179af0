#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "burnish/passes/quantize/quantize.h"
#include "burnish/search/arena.h"

namespace burnish {

// Hands `work` the job with these prompts alone, in this order, each with its continuation.
void with_continuations(const Job& job, const std::vector<size_t>& prompts,
                        const std::function<void(const Job&)>& work);

enum class TextChange { int8_dynamic, int8_static, int8_weights, int4_weights };

// The graphs of a model that generates text, from which its versions are made.
class TextModel {
 public:
  // The first export that passes the gate, which becomes the winner.
  static std::optional<TextModel> verified(Arena& arena);

  // Each adds a row. One that cannot be built has failed.
  Id add_lossless(const std::string& runtime);
  Id add_changed(const std::string& runtime, TextChange change);
  Id add_pruned(const std::string& runtime, double ratio);

 private:
  struct Part {
    Model model;
    std::shared_ptr<Evaluator> evaluator;
    std::optional<Quantizer> quantizer;  // of the centred model, made on first use
  };

  TextModel(Arena& arena, const Export& exported);
  bool crown_as(const std::string& name);
  void clean();
  Id add(const std::string& name, const std::string& runtime, bool lossless,
         const std::function<Model(Part&)>& build);
  static Model changed(Part& part, TextChange change);

  Arena* arena_;
  std::vector<Part> parts_;          // the step graph, then any encoder
  std::map<std::string, Id> built_;  // by name, a row that has the files
  Id lossless_ = 0;
};

}  // namespace burnish
