#include "burnish/engine/stage.h"

#include <numeric>

namespace burnish::engine {
namespace {

// A smaller task is not worth another thread's cache misses.
constexpr double kLeastTaskCycles = 2000;
// Enough for one seat to take over from a slow one.
constexpr size_t kRowTasksASeat = 4;
constexpr size_t kProductTasksASeat = 24;
// Of a product's input, which is read again for each panel and should stay in the second cache.
constexpr size_t kMostBlockBytes = size_t{320} << 10;

// Where part `index` of so many begins, at a multiple of `unit`.
size_t boundary(size_t total, size_t index, size_t parts, size_t unit = 1) {
  return index == parts ? total : std::min(total, (total * index / parts + unit / 2) / unit * unit);
}

}  // namespace

void Stage::begin_call(Team& team, std::span<StepTime> times) {
  team_ = &team;
  times_ = times;
  product_phases_ = 0;
}

Value Stage::add(DType dtype, const Dims& dims, size_t rows, Rows a, Rows b,
                 const RowFunction& function) {
  return append({.operands = {std::move(a), std::move(b)}, .function = function}, dtype, dims,
                rows);
}

Value Stage::add_product(const Value& rows, const PackedMatrix& matrix) {
  const Dims dims = rows.dims().with(rows.rank() - 1, static_cast<int64_t>(matrix.columns));
  return append({.operands = {Rows{rows, rows.rows()}}, .matrix = &matrix}, DType::f32, dims,
                rows.rows());
}

Value Stage::append(Operation operation, DType dtype, const Dims& dims, size_t rows) {
  Value result = buffers_.without_memory(dtype, dims);
  if (result.bytes() == 0) {
    buffers_.give_memory(*result.buffer());
    return result;
  }
  const auto must_wait = [&](const Rows& operand) {
    return operand.value && operand.value.is_pending() && operand.count != rows;
  };
  if (rows != rows_ || std::ranges::any_of(operation.operands, must_wait)) flush();
  rows_ = rows;
  operation.result = result;
  operation.step = step_;
  operations_.push_back(std::move(operation));
  result.buffer()->maker = static_cast<int>(operations_.size() - 1);
  return result;
}

void Stage::plan_phases() {
  phases_.clear();
  for (size_t i = 0; i < operations_.size(); ++i) {
    Operation& operation = operations_[i];
    const PackedMatrix* matrix = operation.matrix;
    const int source = operation.operands[0].value.buffer()->maker;
    const bool joins = i > 0 && !matrix == !operations_[i - 1].matrix &&
                       (!matrix || source < static_cast<int>(phases_.back().first));
    if (!joins) phases_.push_back({i});
    Phase& phase = phases_.back();
    phase.end = i + 1;
    operation.phase = operation.last_phase = phases_.size() - 1;
    const size_t bytes = (operation.result.bytes() + operation.operands[0].value.bytes()) / rows_;
    phase.cycles += matrix ? static_cast<double>(matrix->depth * matrix->columns) /
                                 (matrix->is_int8() ? 64 : 16)
                           : 20 + static_cast<double>(bytes) / 24;
    for (const Rows& operand : operation.operands) {
      if (!operand.value || !operand.value.is_pending()) continue;
      Operation& maker = operations_[static_cast<size_t>(operand.value.buffer()->maker)];
      maker.last_phase = operation.phase;
      ++maker.readers;
    }
  }
}

// Returns the scratch memory: first each block's, then each seat's single rows.
Value Stage::plan_memory(size_t block_rows, size_t blocks_at_once) {
  scratch_.clear();
  size_t row_bytes = 0;
  for (const Phase& phase : phases_) {
    size_t used = 0;
    for (Operation& own : std::span(operations_).subspan(phase.first, phase.end - phase.first)) {
      const size_t stride = own.result.bytes() / rows_;
      if (own.result.buffer()->holders > own.readers + 1) {
        buffers_.give_memory(*own.result.buffer());
      } else if (own.matrix || own.last_phase > own.phase) {
        own.storage = Storage::block;
        own.offset = scratch_.take(block_rows * stride);
      } else {
        own.storage = Storage::row;
        own.offset = std::exchange(used, used + round_up(stride, kCacheLine));
      }
    }
    row_bytes = std::max(row_bytes, used);
    for (const Operation& own : std::span(operations_).first(phase.end)) {
      if (own.storage == Storage::block && &phases_[own.last_phase] == &phase)
        scratch_.give_back(own.offset);
    }
  }

  const size_t block_bytes = scratch_.peak();
  Value scratch = buffers_.scratch(blocks_at_once * block_bytes + width_ * row_bytes);
  std::byte* blocks = scratch.buffer()->block.data;
  for (Operation& own : operations_) {
    for (size_t i = 0; i < own.operands.size() && own.operands[i].value; ++i) {
      const auto& [value, count] = own.operands[i];
      own.from[i] = value.is_pending()
                        ? operations_[static_cast<size_t>(value.buffer()->maker)].to
                        : Place{value.buffer()->block.data, count == 1 ? 0 : value.bytes() / count,
                                0, count == 1 || count == rows_ ? 0 : count};
    }
    const size_t stride = own.result.bytes() / rows_;
    own.to = own.storage == Storage::whole ? Place{own.result.buffer()->block.data, stride}
             : own.storage == Storage::block
                 ? Place{blocks + own.offset, stride, blocks_at_once > 1 ? block_bytes : 0, 0, true}
                 : Place{blocks + blocks_at_once * block_bytes + own.offset, 0, row_bytes};
  }
  return scratch;
}

template <typename Work>
void Stage::timed(const Operation& operation, size_t seat, const Work& work) {
  const double start = times_.empty() ? 0 : seconds_now();
  work();
  if (times_.empty()) return;
  const auto index = static_cast<size_t>(&operation - operations_.data());
  busy_[seat * operations_.size() + index] += seconds_now() - start;
}

template <typename Place, typename Block>
static std::byte* row_at(const Place& place, const Block& block, size_t row) {
  if (place.period > 0) row %= place.period;
  return place.data + block.seat * place.per_seat +
         (place.is_block ? row - block.origin : row) * place.stride;
}

void Stage::run_rows(const Phase& phase, const Block& block) {
  const auto run = std::span(operations_).subspan(phase.first, phase.end - phase.first);
  timed(run.back(), block.seat, [&] {
    for (size_t row = block.first; row < block.end; ++row) {
      for (const Operation& own : run) {
        own.function(row_at(own.from[0], block, row), row_at(own.from[1], block, row),
                     row_at(own.to, block, row));
      }
    }
  });
}

void Stage::run_product(const Operation& operation, const Block& block, size_t first, size_t end) {
  if (block.first == block.end) return;
  timed(operation, block.seat, [&] {
    multiply(kernels_, *operation.matrix, row_at(operation.from[0], block, block.first),
             block.end - block.first, first, end,
             reinterpret_cast<float*>(row_at(operation.to, block, block.first)));
  });
}

void Stage::run_blocks(size_t blocks) {
  const size_t unit = kernels_.int8->tile_rows;
  const Value scratch = plan_memory(std::min(rows_, parts_of(rows_, blocks) + unit), width_);
  team_->run(blocks, width_, [&](size_t index, size_t seat) {
    const size_t first = boundary(rows_, index, blocks, unit);
    const Block block{first, first, boundary(rows_, index + 1, blocks, unit), seat};
    for (const Phase& phase : phases_) {
      if (!operations_[phase.first].matrix) run_rows(phase, block);
      for (size_t i = phase.first; i < phase.end && operations_[i].matrix; ++i)
        run_product(operations_[i], block, 0, operations_[i].matrix->columns);
    }
  });
}

void Stage::share_rows(const Phase& phase) {
  const auto worthwhile =
      static_cast<size_t>(phase.cycles * static_cast<double>(rows_) / kLeastTaskCycles);
  const size_t tasks = std::clamp<size_t>(worthwhile, 1, std::min(rows_, kRowTasksASeat * width_));
  team_->run(tasks, width_, [&](size_t index, size_t seat) {
    run_rows(phase, {0, boundary(rows_, index, tasks), boundary(rows_, index + 1, tasks), seat});
  });
}

// Between products the leader works alone, and helpers can fetch the weights that they need next.
void Stage::suggest_weights(std::span<const Operation> products, size_t panels) {
  if (first_weights_.size() < ++product_phases_ + 1) first_weights_.resize(product_phases_ + 1);
  std::vector<const std::byte*>& own = first_weights_[product_phases_ - 1];
  const std::vector<const std::byte*>& next = first_weights_[product_phases_];
  own.assign(width_, nullptr);
  for (size_t seat = 1; seat < width_; ++seat) {
    size_t panel = panels * seat / width_;
    for (const Operation& product : products) {
      const PackedMatrix& matrix = *product.matrix;
      if (panel * matrix.panel < matrix.columns) {
        own[seat] = matrix.panels +
                    panel * matrix.panel * matrix.depth * (matrix.is_int8() ? matrix.bits : 32) / 8;
        break;
      }
      panel -= parts_of(matrix.columns, matrix.panel);
    }
    team_->suggest(seat, seat < next.size() ? next[seat] : nullptr);
  }
}

// A seat's tasks are neighbouring panels, so it reads its weights front to back.
void Stage::share_products(const Phase& phase) {
  const auto products = std::span(operations_).subspan(phase.first, phase.end - phase.first);
  const auto panels_of = [](const Operation& own) {
    return parts_of(own.matrix->columns, own.matrix->panel);
  };
  size_t panels = 0;
  size_t stride = 0;
  for (const Operation& own : products) {
    panels += panels_of(own);
    stride = std::max(stride, own.from[0].stride);
  }
  const size_t unit = kernels_.int8->tile_rows;
  const size_t by_cache = parts_of(rows_ * stride, kMostBlockBytes);
  const size_t by_seats =
      std::max(std::min(width_, rows_ / kernels_.int8->block_rows), parts_of(width_, panels));
  const size_t bands = std::min(std::max(by_cache, by_seats), parts_of(rows_, unit));
  const auto worthwhile =
      static_cast<size_t>(phase.cycles * static_cast<double>(rows_ + unit) / kLeastTaskCycles);
  const size_t runs =
      std::clamp<size_t>(std::min(worthwhile, kProductTasksASeat * width_) / bands, 1, panels);
  if (bands == 1) suggest_weights(products, panels);
  team_->run(bands * runs, width_, [&](size_t index, size_t seat) {
    const Block block{0, boundary(rows_, index / runs, bands, unit),
                      boundary(rows_, index / runs + 1, bands, unit), seat};
    const size_t first = boundary(panels, index % runs, runs);
    const size_t end = boundary(panels, index % runs + 1, runs);
    size_t start = 0;
    for (const Operation& own : products) {
      const auto column = [&](size_t panel) {
        return std::min((std::max(panel, start) - start) * own.matrix->panel, own.matrix->columns);
      };
      if (column(first) < column(end)) run_product(own, block, column(first), column(end));
      start += panels_of(own);
    }
  });
}

void Stage::record_times(double seconds) {
  seconds_ += seconds;
  const double all = std::accumulate(busy_.begin(), busy_.end(), 1e-12);
  for (size_t i = 0; i < busy_.size(); ++i)
    times_[operations_[i % operations_.size()].step].seconds += seconds * busy_[i] / all;
  for (const Operation& own : operations_) {
    const size_t last = operations_[phases_[own.phase].end - 1].step;
    if (!own.matrix && own.step != last) times_[own.step].fused_into = last;
  }
}

void Stage::flush() {
  if (operations_.empty()) return;
  const double start = times_.empty() ? 0 : seconds_now();
  width_ = team_->seats();
  if (!times_.empty()) busy_.assign(width_ * operations_.size(), 0);
  plan_phases();
  const size_t blocks = rows_ / kernels_.int8->block_rows;
  if (phases_.size() > 1 && blocks >= 2 * width_) {
    run_blocks(std::min(blocks / width_ * width_, Team::kMostTasks));
  } else {
    const Value scratch = plan_memory(rows_, 1);
    for (const Phase& phase : phases_)
      operations_[phase.first].matrix ? share_products(phase) : share_rows(phase);
  }
  if (!times_.empty()) record_times(seconds_now() - start);
  discard();
}

void Stage::discard() {
  for (const Operation& operation : operations_) operation.result.buffer()->maker = -1;
  operations_.clear();
}

}  // namespace burnish::engine
