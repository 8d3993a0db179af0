#pragma once

#include "burnish/engine/maps/strips.h"
#include "burnish/engine/paged_cache.h"
#include "burnish/engine/stage.h"

namespace burnish::engine {

// What operators work with during a call. It serves one call at a time, and keeps its memory.
class Call {
 public:
  Call(const KernelSet& kernels, size_t most_bytes)
      : kernels_(kernels),
        buffers_(most_bytes),
        stage_(buffers_, kernels),
        strips_(buffers_, *kernels.floats) {}

  void begin(Team& team, std::span<StepTime> times, StepState* state) {
    team_ = &team;
    state_ = state;
    stage_.begin_call(team, times);
    strips_.begin_call(team, times);
  }
  void begin_step(size_t step) {
    stage_.begin_step(step);
    strips_.begin_step(step);
  }
  // All that the stage and the strips have taken in a profiled call.
  double deferred_seconds() const { return stage_.seconds() + strips_.seconds(); }

  const FloatKernels& floats() const { return *kernels_.floats; }
  Team& team() { return *team_; }
  // Null unless the call is a text model's step.
  StepState* step_state() { return state_; }
  Stage& stage() { return stage_; }
  Strips& strips() { return strips_; }
  Arena& arena() { return buffers_.arena(); }

  // Its elements are yet to be written.
  Value make(DType dtype, const Dims& dims) {
    Value value = buffers_.without_memory(dtype, dims);
    buffers_.give_memory(*value.buffer());
    return value;
  }
  Value scratch(size_t bytes) { return make(DType::u8, {static_cast<int64_t>(bytes)}); }
  // Of aligned elements that outlast it.
  Value view(DType dtype, const Dims& dims, const void* data) {
    Value value = buffers_.without_memory(dtype, dims);
    value.buffer()->block.data = static_cast<std::byte*>(const_cast<void*>(data));
    return value;
  }

  // The elements, which are computed now if they were waiting in the stage.
  template <typename T = std::byte>
  T* data(const Value& value) {
    if (value.is_pending()) stage_.flush();
    return reinterpret_cast<T*>(value.buffer()->block.data);
  }
  // Of an i32 or i64 tensor.
  int64_t integer(const Value& value, size_t index) {
    return value.dtype() == DType::i64 ? data<int64_t>(value)[index] : data<int32_t>(value)[index];
  }
  Dims integers(const Value& value) {
    Dims all;
    for (size_t i = 0; i < value.count(); ++i) all.push_back(integer(value, i));
    return all;
  }

  // Calls `work(first, end)` for stretches of the items, on several threads if that pays.
  template <typename Work>
  void spread(size_t items, size_t bytes, const Work& work) {
    constexpr size_t kLeastTaskBytes = size_t{32} << 10;
    const size_t seats = team_->seats();
    const size_t tasks = std::min({items, 4 * seats, bytes / kLeastTaskBytes + 1});
    team_->run(tasks, seats, [&](size_t index, size_t) {
      work(items * index / tasks, items * (index + 1) / tasks);
    });
  }

 private:
  const KernelSet& kernels_;
  Buffers buffers_;
  Stage stage_;
  Strips strips_;
  Team* team_ = nullptr;
  StepState* state_ = nullptr;
};

}  // namespace burnish::engine
