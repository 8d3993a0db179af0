#include "burnish/engine/maps/strips.h"

#include <cstring>
#include <numeric>

namespace burnish::engine {
namespace {

// A smaller task is not worth another thread's cache misses.
constexpr double kLeastPartCycles = 6000;
// Enough for one seat to take over from a slow one.
constexpr size_t kPartsASeat = 12;
constexpr size_t kStripsASeat = 6;
// A thread's share of a larger map leaves the second cache, at this cost for each byte.
constexpr size_t kLargestCachedMap = size_t{192} << 10;
constexpr double kCyclesAByte = 0.15;
// A chain's rows and its weights share that cache.
constexpr size_t kStripBytes = size_t{96} << 10;
constexpr size_t kMostChainWeights = size_t{640} << 10;

Map map_of(const Value& value) {
  if (!value) return {};
  const Extent extent = extent_of(value.dims());
  return {extent, element_bytes(value.dtype()), value.buffer()->block.data, {0, extent.rows()}};
}

// Part `index` of so many, in whole units.
Range share_of(Range all, size_t unit, size_t index, size_t parts) {
  const size_t units = parts_of(all.size(), unit);
  return {all.first + units * index / parts * unit,
          std::min(all.end, all.first + units * (index + 1) / parts * unit)};
}

Range items_of(const Division& division, const Extent& out, size_t image, Range rows) {
  const size_t before = image * parts_of(out.height, division.band_rows);
  return {(before + rows.first / division.band_rows) * division.band_items,
          (before + parts_of(rows.end, division.band_rows)) * division.band_items};
}

}  // namespace

void Strips::begin_call(Team& team, std::span<StepTime> times) {
  team_ = &team;
  times_ = times;
}

Value Strips::add(const MapLayer& layer, std::span<const Value> inputs, const Value& residual,
                  const Epilogue& epilogue, const Dims& dims) {
  const DType dtype = epilogue.zero < 0 ? DType::f32 : DType::u8;
  Value result = buffers_.without_memory(dtype, dims);
  if (result.bytes() == 0) {
    buffers_.give_memory(*result.buffer());
    return result;
  }
  Waiting& own = layers_.emplace_back(&layer, step_);
  own.result = result;
  own.job.kernels = &kernels_;
  own.job.inputs = inputs.size();
  own.job.epilogue = &epilogue;
  own.job.out = map_of(result);
  for (size_t i = 0; i <= inputs.size(); ++i) {
    const Value& operand = own.operands[i] = i < inputs.size() ? inputs[i] : residual;
    own.job.operands[i] = map_of(operand);
    own.makers[i] = kNoMaker;
    if (!operand || own.job.operands[i].data) continue;
    own.makers[i] = layers_.size() - 1;
    while (layers_[own.makers[i]].result.buffer() != operand.buffer()) --own.makers[i];
    ++layers_[own.makers[i]].readers;
    layers_[own.makers[i]].last_reader = layers_.size() - 1;
  }
  own.division = layer.division(own.job);
  return result;
}

// Returns the rows that each layer must make. `held` becomes those that it then has.
Strips::RowsOfEach Strips::plan_strip(Range layers, Range strip, RowsOfEach& held) const {
  RowsOfEach wanted;
  wanted[layers.size() - 1] = strip;
  for (size_t i = layers.size(); i-- > 0;) {
    const Waiting& own = layers_[layers.first + i];
    Range& rows = wanted[i];
    if (rows.empty()) continue;
    const size_t band = own.division.band_rows;
    rows = {rows.first / band * band, std::min(round_up(rows.end, band), own.job.out.height)};
    const bool follows =
        i + 1 < layers.size() && held[i].first <= rows.first && rows.first <= held[i].end;
    const size_t first = follows ? held[i].end : rows.first;
    held[i] = {rows.first, std::max(first, rows.end)};
    rows = {first, held[i].end};
    for (size_t k = 0; !rows.empty() && k <= own.job.inputs; ++k) {
      if (own.makers[k] == kNoMaker || own.makers[k] < layers.first) continue;
      const Range read = k < own.job.inputs ? own.layer->rows_read(own.job, k, rows) : rows;
      Range& all = wanted[own.makers[k] - layers.first];
      if (read.empty()) continue;
      all =
          all.empty() ? read : Range{std::min(all.first, read.first), std::max(all.end, read.end)};
    }
  }
  return wanted;
}

// It saves the trips of large maps through memory. But a thread's first strip makes some rows that
// its neighbour makes too, and the threads end up to a strip apart.
Strips::Chain Strips::chain_of(Range layers) const {
  const Waiting& last = layers_[layers.end - 1];
  const Extent& out = last.job.out;
  const auto inner = std::span(layers_).subspan(layers.first, layers.size() - 1);
  size_t image_bytes = 0;
  for (const Waiting& own : inner) image_bytes += own.result.bytes() / out.batch;
  const size_t wanted =
      std::min(kStripBytes * out.height / image_bytes, out.rows() / (kStripsASeat * seats_.size()));
  Chain chain{layers, round_up(std::max<size_t>(wanted, 1), last.division.band_rows)};
  if (2 * chain.strip_rows > out.height) return chain;

  const size_t middle = out.height / 2 / chain.strip_rows * chain.strip_rows;
  RowsOfEach held;
  const RowsOfEach made = plan_strip(layers, {middle, middle + chain.strip_rows}, held);
  for (size_t i = 0; i < layers.size(); ++i) {
    const Waiting& own = layers_[layers.first + i];
    const auto items = static_cast<double>(items_of(own.division, own.job.out, 0, made[i]).size());
    const auto others = static_cast<double>(seats_.size() - 1);
    chain.saving -= others * items * own.division.item_cycles;
    if (&own == &last || own.result.bytes() <= seats_.size() * kLargestCachedMap) continue;
    const size_t kept = made[i].size() * own.job.out.row_bytes();
    if (kept <= 2 * kLargestCachedMap)
      chain.saving += kCyclesAByte * static_cast<double>(own.result.bytes());
  }
  return chain;
}

Strips::Chain Strips::best_chain(size_t first) const {
  Chain best{{first, first + 1}};
  size_t weights = layers_[first].division.weight_bytes;
  size_t last_reader = first;
  bool has_large_map = false;
  for (size_t next = first + 1; next < std::min(layers_.size(), first + kLongestChain); ++next) {
    const Waiting& before = layers_[next - 1];
    weights += layers_[next].division.weight_bytes;
    if (before.result.buffer()->holders > before.readers + 1 || weights > kMostChainWeights ||
        layers_[next].job.out.batch != before.job.out.batch)
      break;
    last_reader = std::max(last_reader, before.last_reader);
    has_large_map |= before.result.bytes() > seats_.size() * kLargestCachedMap;
    if (last_reader > next || !has_large_map) continue;
    if (const Chain chain = chain_of({first, next + 1}); chain.saving > best.saving) best = chain;
  }
  return best;
}

// Threads share the pixels, or the columns if the weights are the larger. A seat's tasks are
// neighbours, so it prepares a block of pixels once for all its columns.
void Strips::run_alone(Waiting& own) {
  const Division& division = own.division;
  const Extent& out = own.job.out;
  const size_t seats = seats_.size();
  const Range items{0, items_of(division, out, out.batch - 1, {0, out.height}).end};
  const size_t column_units = std::max<size_t>(out.channels / division.column_unit, 1);
  const auto worthwhile = static_cast<size_t>(
      division.item_cycles * static_cast<double>(items.size() + 2) / kLeastPartCycles + 1);
  const size_t tasks = std::min(worthwhile, kPartsASeat * seats);
  size_t blocks = parts_of(items.size(), division.most_items);
  const bool by_columns = division.weight_bytes > own.operands[0].bytes() && column_units >= seats;
  if (tasks > 1 && (!by_columns || blocks > seats))
    blocks = std::min(round_up(blocks, seats), parts_of(items.size(), division.item_unit));
  const size_t runs = std::min(parts_of(tasks, blocks), column_units);
  const size_t together = parts_of(blocks * runs, Team::kMostTasks);

  const size_t stride = round_up(division.scratch_bytes, kCacheLine);
  const Value memory = buffers_.scratch(seats * stride);
  team_->run(parts_of(blocks * runs, together), seats, [&](size_t task, size_t seat) {
    for (size_t i = task * together; i < std::min((task + 1) * together, blocks * runs); ++i) {
      const size_t block = i / runs;
      Range columns =
          share_of({0, column_units * division.column_unit}, division.column_unit, i % runs, runs);
      if (i % runs + 1 == runs) columns.end = out.channels;
      own.layer->run(own.job, {share_of(items, division.item_unit, block, blocks), columns,
                               memory.buffer()->block.data + seat * stride,
                               std::exchange(seats_[seat].done, block) == block});
    }
  });
}

// Each of the inner maps has its place in the seat's memory, and the layers' scratch comes last.
void Strips::run_strip(Range layers, size_t image, Range strip, Seat& seat, std::byte* memory,
                       std::span<const size_t> offsets) {
  if (std::exchange(seat.done, image) != image) seat.held = {};
  const RowsOfEach before = seat.held;
  const RowsOfEach made = plan_strip(layers, strip, seat.held);
  const auto hold = [&](Map& map, size_t i) {
    map.data = memory + offsets[i];
    map.present = {image * map.height + seat.held[i].first, image * map.height + seat.held[i].end};
  };
  for (size_t i = 0; i < layers.size(); ++i) {
    const Waiting& own = layers_[layers.first + i];
    const double start = times_.empty() ? 0 : seconds_now();
    LayerJob job = own.job;
    if (i + 1 < layers.size()) {
      hold(job.out, i);
      const size_t first = seat.held[i].first;
      const size_t bytes = job.out.row_bytes();
      if (first > before[i].first && first < made[i].first) {
        std::memmove(job.out.data, job.out.data + (first - before[i].first) * bytes,
                     (made[i].first - first) * bytes);
      }
    }
    if (made[i].empty()) continue;
    for (size_t k = 0; k <= job.inputs; ++k) {
      if (own.makers[k] != kNoMaker && own.makers[k] >= layers.first)
        hold(job.operands[k], own.makers[k] - layers.first);
    }
    const Range items = items_of(own.division, job.out, image, made[i]);
    const size_t blocks = parts_of(items.size(), own.division.most_items);
    for (size_t block = 0; block < blocks; ++block) {
      own.layer->run(job, {share_of(items, own.division.item_unit, block, blocks),
                           {0, job.out.channels},
                           memory + offsets[layers.size() - 1],
                           false});
    }
    if (!times_.empty()) seat.busy[i] += seconds_now() - start;
  }
}

void Strips::run_chain(const Chain& chain) {
  const Range layers = chain.layers;
  const Extent& out = layers_[layers.end - 1].job.out;
  const size_t strips = parts_of(out.height, chain.strip_rows);
  const auto strip_at = [&](size_t index) {
    return Range{index * chain.strip_rows, std::min((index + 1) * chain.strip_rows, out.height)};
  };
  // No strip holds more than one that starts with nothing.
  std::array<size_t, kLongestChain> most_rows{};
  for (size_t index = 0; index < strips; ++index) {
    RowsOfEach held;
    plan_strip(layers, strip_at(index), held);
    for (size_t i = 0; i < layers.size(); ++i)
      most_rows[i] = std::max(most_rows[i], held[i].size());
  }
  std::array<size_t, kLongestChain> offsets{};
  size_t scratch_bytes = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Waiting& own = layers_[layers.first + i];
    scratch_bytes = std::max(scratch_bytes, own.division.scratch_bytes);
    if (i + 1 < layers.size())
      offsets[i + 1] = offsets[i] + round_up(most_rows[i] * own.job.out.row_bytes(), kCacheLine);
  }
  const size_t stride = offsets[layers.size() - 1] + round_up(scratch_bytes, kCacheLine);
  const Value memory = buffers_.scratch(seats_.size() * stride);
  const size_t count = out.batch * strips;
  const size_t tasks = std::min(count, Team::kMostTasks);
  team_->run(tasks, seats_.size(), [&](size_t task, size_t seat) {
    const Range own = share_of({0, count}, 1, task, tasks);
    for (size_t index = own.first; index < own.end; ++index) {
      run_strip(layers, index / strips, strip_at(index % strips), seats_[seat],
                memory.buffer()->block.data + seat * stride, offsets);
    }
  });
}

void Strips::flush() {
  for (size_t first = 0; first < layers_.size();) {
    const double start = times_.empty() ? 0 : seconds_now();
    seats_.resize(team_->seats());
    for (Seat& seat : seats_) seat.done = SIZE_MAX;
    const Chain chain = best_chain(first);
    const auto members = std::span(layers_).subspan(first, chain.layers.size());
    buffers_.give_memory(*members.back().result.buffer());
    for (Waiting& own : members) {
      own.job.out.data = own.result.buffer()->block.data;
      for (size_t k = 0; k <= own.job.inputs && own.operands[k]; ++k)
        own.job.operands[k].data = own.operands[k].buffer()->block.data;
    }
    members.size() > 1 ? run_chain(chain) : run_alone(members.front());
    for (Waiting& own : members) {
      std::fill_n(own.operands.begin(), own.job.inputs + 1, Value());
      own.result = {};
    }
    first = chain.layers.end;
    if (times_.empty()) continue;

    const double seconds = seconds_now() - start;
    seconds_ += seconds;
    std::array<double, kLongestChain> busy{1e-12};
    for (Seat& seat : seats_)
      std::ranges::transform(busy, std::exchange(seat.busy, {}), busy.begin(), std::plus());
    const double all = std::accumulate(busy.begin(), busy.end(), 0.0);
    for (size_t i = 0; i < members.size(); ++i)
      times_[members[i].step].seconds += seconds * busy[i] / all;
  }
  layers_.clear();
}

}  // namespace burnish::engine
