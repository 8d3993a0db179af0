#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "burnish/api/package.h"

// The sessions of an open package.

namespace burnish {

// In this process, unless it was forked from one that had used such a runtime.
std::shared_ptr<Runtime> serving_runtime(const std::string& name, const Libraries& libraries);

// The lossless model in ONNX Runtime, which defines the right answer.
LoadedVariant reference_variant(const Package::State& state);

// A package that generates text gives the next token's logits. The caller holds a ForkDelay.
std::unique_ptr<Session> prepare_variant(const Package::State& state, const LoadedVariant& variant,
                                         Runtime& runtime);

// Those of one process. A variant's session is prepared by its first use. Callers hold a ForkDelay.
class Sessions {
 public:
  explicit Sessions(const Package::State& state);

  // After the variants comes the place of reference_variant(). Null for an unknown runtime.
  Runtime* runtime(size_t index) const { return slots_[index].runtime.get(); }
  Session& session(size_t index);
  // Of a package that generates text.
  TextModel& text(size_t index);
  void close(size_t index);
  // For a variant that has moved to the reference's runtime, before any call.
  void serve_by_reference(size_t index);

 private:
  struct Slot {
    std::shared_ptr<Runtime> runtime;
    std::mutex mutex;
    std::unique_ptr<Session> session;
    std::shared_ptr<TextModel> text;  // that the session runs
    std::string refusal;              // OpenVINO's, which is not asked again
  };

  const Package::State& state_;
  std::vector<Slot> slots_;
};

// Why each variant that is skipped is so.
std::string faults_of(const std::vector<LoadedVariant>& variants);

}  // namespace burnish
