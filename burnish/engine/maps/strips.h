#pragma once

#include "burnish/engine/maps/layer.h"
#include "burnish/engine/step_time.h"
#include "burnish/engine/threads.h"

namespace burnish::engine {

// Layers wait here until another kind of step comes. Where the maps between some of them would not
// fit in the cache, those run as a chain: a task takes a strip of rows through all of them, and
// each thread keeps only the rows of each map that it still needs.
class Strips {
 public:
  Strips(Buffers& buffers, const FloatKernels& kernels) : buffers_(buffers), kernels_(kernels) {}

  // `times` is empty unless the call is profiled.
  void begin_call(Team& team, std::span<StepTime> times);
  void begin_step(size_t step) { step_ = step; }

  // The residual may be empty, and else has those dims. An operand must not wait in the stage.
  Value add(const MapLayer& layer, std::span<const Value> inputs, const Value& residual,
            const Epilogue& epilogue, const Dims& dims);

  void flush();
  // All that flush() has taken in a profiled call.
  double seconds() const { return seconds_; }

 private:
  static constexpr size_t kLongestChain = 12;
  static constexpr size_t kNoMaker = SIZE_MAX;

  struct Waiting {
    const MapLayer* layer;
    size_t step;
    LayerJob job;
    std::array<Value, kMostInputs + 1> operands;
    std::array<size_t, kMostInputs + 1> makers;
    Value result;
    Division division;
    int readers = 0;
    size_t last_reader = 0;
  };
  // For each layer of a chain, rows of one image.
  using RowsOfEach = std::array<Range, kLongestChain>;
  struct alignas(kCacheLine) Seat {
    size_t done = SIZE_MAX;  // the block of items, or the image, that it last worked on
    RowsOfEach held;
    std::array<double, kLongestChain> busy{};
  };
  struct Chain {
    Range layers;
    size_t strip_rows = 0;
    double saving = 0;  // in cycles
  };

  Chain best_chain(size_t first) const;
  Chain chain_of(Range layers) const;
  RowsOfEach plan_strip(Range layers, Range strip, RowsOfEach& held) const;
  void run_alone(Waiting& own);
  void run_chain(const Chain& chain);
  void run_strip(Range layers, size_t image, Range strip, Seat& seat, std::byte* memory,
                 std::span<const size_t> offsets);

  Buffers& buffers_;
  const FloatKernels& kernels_;
  Team* team_ = nullptr;
  std::span<StepTime> times_;
  size_t step_ = 0;
  double seconds_ = 0;

  std::vector<Waiting> layers_;
  std::vector<Seat> seats_;
};

}  // namespace burnish::engine
