#pragma once

#include <array>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "burnish/engine/step_time.h"
#include "burnish/engine/threads.h"
#include "burnish/engine/value.h"
#include "burnish/engine/weights.h"

namespace burnish::engine {

// Makes one row from a row of each of two operands. It holds a small lambda, and does not throw.
class RowFunction {
 public:
  RowFunction() = default;
  template <typename Function>
  RowFunction(const Function& function)
      : invoke_([](const void* own, const void* a, const void* b, void* out) {
          (*static_cast<const Function*>(own))(a, b, out);
        }) {
    static_assert(sizeof function <= sizeof captures_ && std::is_trivially_copyable_v<Function>);
    std::memcpy(captures_.data(), &function, sizeof function);
  }

  void operator()(const void* a, const void* b, void* out) const {
    invoke_(captures_.data(), a, b, out);
  }

 private:
  std::array<uint64_t, 6> captures_{};
  void (*invoke_)(const void*, const void*, const void*, void*) = nullptr;
};

// A value, cut into so many equal rows. If the result has more, they repeat.
struct Rows {
  Value value;
  size_t count = 1;
};

// Operations that work row by row wait here until their results are needed, and then run together.
// Neighbours other than products run as one, a row at a time, so that a bias, a residual, a norm
// and the next quantization share one trip through the cache. If there are rows enough, each task
// takes a block of them through all the operations. Only results that are still held are stored
// whole.
class Stage {
 public:
  Stage(Buffers& buffers, const KernelSet& kernels) : buffers_(buffers), kernels_(kernels) {}

  // `times` is empty unless the call is profiled.
  void begin_call(Team& team, std::span<StepTime> times);
  void begin_step(size_t step) { step_ = step; }

  // The result has `rows` rows.
  Value add(DType dtype, const Dims& dims, size_t rows, Rows a, Rows b,
            const RowFunction& function);
  // The rows must be as the matrix needs them.
  Value add_product(const Value& rows, const PackedMatrix& matrix);

  void flush();
  void discard();
  // All that flush() has taken in a profiled call.
  double seconds() const { return seconds_; }

 private:
  // Row r of a block is at data + seat * per_seat + (r - origin) * stride.
  struct Place {
    std::byte* data = nullptr;
    size_t stride = 0;
    size_t per_seat = 0;
    size_t period = 0;      // of rows that repeat; else 0
    bool is_block = false;  // the origin is the block's first row, and else 0
  };
  enum class Storage { whole, block, row };
  struct Operation {
    std::array<Rows, 2> operands;
    Value result;
    RowFunction function;
    const PackedMatrix* matrix = nullptr;
    size_t step = 0;

    size_t phase = 0;
    size_t last_phase = 0;  // in which its result is read
    int readers = 0;
    Storage storage = Storage::whole;
    size_t offset = 0;
    std::array<Place, 2> from;
    Place to;
  };
  // Operations with no wait between them: products that do not need each other, or a run of others.
  struct Phase {
    size_t first = 0;
    size_t end = 0;
    double cycles = 0;  // for a row, roughly
  };
  struct Block {
    size_t origin;
    size_t first;
    size_t end;
    size_t seat;
  };

  Value append(Operation operation, DType dtype, const Dims& dims, size_t rows);
  void plan_phases();
  Value plan_memory(size_t block_rows, size_t blocks_at_once);
  void run_blocks(size_t blocks);
  void share_rows(const Phase& phase);
  void share_products(const Phase& phase);
  void suggest_weights(std::span<const Operation> products, size_t panels);
  void run_rows(const Phase& phase, const Block& block);
  void run_product(const Operation& operation, const Block& block, size_t first, size_t end);
  void record_times(double seconds);
  template <typename Work>
  void timed(const Operation& operation, size_t seat, const Work& work);

  Buffers& buffers_;
  const KernelSet& kernels_;
  Team* team_ = nullptr;
  std::span<StepTime> times_;
  size_t step_ = 0;
  double seconds_ = 0;

  size_t rows_ = 0;
  size_t width_ = 1;  // the seats that this flush uses
  std::vector<Operation> operations_;
  std::vector<Phase> phases_;
  FirstFit scratch_;
  // For each of a call's phases of products and each seat, the first weights that it read last
  // time.
  std::vector<std::vector<const std::byte*>> first_weights_;
  size_t product_phases_ = 0;  // so far in this call
  std::vector<double> busy_;   // by seat and operation, when profiled
};

}  // namespace burnish::engine
