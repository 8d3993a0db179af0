// Attention, a head and a panel of queries at a time. Queries lie along the vectors' lanes, so
// every sum goes through the keys in order, and no bit of a query's result depends on the other
// queries or on keys that are masked out.
//
// The inputs are the query, key and value as [batch, tokens, heads * size], the mask, and for
// packed tokens: the places of the query's, key's and value's tokens in a table of rows, and the
// list of the [batch * tokens] results that are wanted.

#include <cmath>
#include <cstring>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

// A key whose mask is as low as the first has no weight beside one whose mask is above the second.
constexpr float kSilent = -1e9F;
constexpr float kHeard = -1e4F;
constexpr size_t kLeastTaskProducts = 40'000;

struct HeadSizes {
  size_t heads;
  size_t key;
  size_t value;
  float scale;
  bool zeroes_nan;
};

class Tokens {
 public:
  Tokens(Call& call, const Value& x, const Value& places, size_t width) : rows_(x), width_(width) {
    if (places && places.rank() == 2 && x.rank() == 2 && x.width() == width) {
      places_ = checked_indices(call, places, x.dims()[0]);
      list_ = call.data<int64_t>(places_);
    } else if (places) {
      rows_ = gathered(call, x, places, checked_axis(0, x.rank()));
    }
    const Dims& dims = (list_ ? places_ : rows_).dims();
    if (!list_ && (dims.size() < 2 || dims.count(2) != width))
      fail("the shape {} has no tokens of the width {}.", to_string(dims), width);
    batch = dims[0];
    count = dims[1];
    data_ = call.data<float>(rows_);
  }

  const float* row(size_t sample, size_t token) const {
    const size_t place =
        (batch == 1 ? 0 : sample * static_cast<size_t>(count)) + (count == 1 ? 0 : token);
    return data_ + (list_ ? static_cast<size_t>(list_[place]) : place) * width_;
  }

  int64_t batch = 0;
  int64_t count = 0;

 private:
  Value rows_;
  Value places_;
  size_t width_;
  const float* data_ = nullptr;
  const int64_t* list_ = nullptr;
};

// Neighbouring rows of the result, all of one sample.
struct Run {
  size_t sample;
  size_t first;
  size_t end;
};

class Attender {
 public:
  Attender(Call& call, const HeadSizes& sizes, Inputs in)
      : call_(call),
        sizes_(sizes),
        panel_(call.floats().panel),
        query_(call, in[0], in[4], sizes.heads * sizes.key),
        key_(call, in[1], in[5], sizes.heads * sizes.key),
        value_(call, in[2], in[6], sizes.heads * sizes.value) {
    if (key_.count != value_.count)
      fail("there are {} keys and {} values.", key_.count, value_.count);
    const Dims own = {1, static_cast<int64_t>(sizes.heads), query_.count, key_.count};
    scores_ = own.with(0, query_.batch);
    for (const int64_t batch : {key_.batch, value_.batch})
      scores_ = broadcast(scores_, own.with(0, batch));
    if (in[3]) {
      scores_ = broadcast(scores_, in[3].dims());
      if (scores_.size() != 4 || scores_[1] != own[1] || scores_[3] != own[3])
        fail("a mask of the shape {} does not fit scores of {}.", to_string(in[3].dims()),
             to_string(own));
      const Dims strides = broadcast_strides(in[3].dims(), 4);
      std::ranges::copy(strides, mask_strides_.begin());
      mask_ = call.data<float>(in[3]);
    }
    if (in[7]) {
      list_ = checked_indices(call, in[7], scores_[0] * scores_[2]);
      wanted_ = call.data<int64_t>(list_);
    }
    queries_ = static_cast<size_t>(scores_[2]);
    keys_ = static_cast<size_t>(key_.count);
  }

  Value run() {
    Dims dims = wanted_ ? list_.dims() : Dims{scores_[0], scores_[2]};
    dims.push_back(static_cast<int64_t>(sizes_.heads * sizes_.value));
    Value result = call_.make(DType::f32, dims);
    out_ = call_.data<float>(result);
    if (keys_ == 0) std::fill_n(out_, result.count(), 0.0F);
    if (keys_ == 0 || result.count() == 0) return result;

    // Runs are cut only if the heads alone would leave seats idle.
    const size_t rows = result.rows();
    const size_t seats = call_.team().seats();
    const size_t cuts = seats == 1 ? 1 : parts_of(4 * seats, sizes_.heads);
    const size_t longest = round_up(parts_of(rows, cuts), panel_);
    const Value all_runs = call_.scratch(rows * sizeof(Run));
    Run* runs = call_.data<Run>(all_runs);
    size_t count = 0;
    for (size_t row = 0; row < rows; runs[count - 1].end = ++row) {
      const size_t sample = place_of(row) / queries_;
      if (count == 0 || sample != runs[count - 1].sample || row - runs[count - 1].first == longest)
        runs[count++] = {sample, row, row};
    }

    const size_t floats = round_up(keys_ * (sizes_.key + sizes_.value), kCacheLine) +
                          panel_ * (2 * std::max(sizes_.key, sizes_.value) + 3 * keys_ + 1);
    const size_t each = round_up(floats, kCacheLine);
    const Value scratch =
        call_.make(DType::f32, {static_cast<int64_t>(seats), static_cast<int64_t>(each)});
    float* memory = call_.data<float>(scratch);
    const size_t items = count * sizes_.heads;
    const double products =
        static_cast<double>(std::max(result.count(), panel_ * sizes_.heads * sizes_.value)) * 2 *
        static_cast<double>(keys_);
    const auto tasks = static_cast<size_t>(std::min(
        products / kLeastTaskProducts + 1, static_cast<double>(std::min(items, Team::kMostTasks))));
    call_.team().run(tasks, seats, [&](size_t task, size_t seat) {
      for (size_t item = items * task / tasks; item < items * (task + 1) / tasks; ++item)
        attend(runs[item / sizes_.heads], item % sizes_.heads, memory + seat * each);
    });
    return result;
  }

 private:
  size_t place_of(size_t row) const { return wanted_ ? static_cast<size_t>(wanted_[row]) : row; }
  size_t token_of(const Run& run, size_t row) const {
    return place_of(row) - run.sample * queries_;
  }

  const float* mask_row(size_t sample, size_t head, size_t query) const {
    return mask_ + sample * mask_strides_[0] + head * mask_strides_[1] + query * mask_strides_[2];
  }

  // The stretch of keys outside which none has any weight for any of the sample's queries. A run
  // has only some of them, and where a NaN spreads must not depend on that.
  std::pair<size_t, size_t> heard_keys(size_t sample, size_t head) const {
    if (!mask_ || mask_strides_[3] == 0) return {0, keys_};
    size_t first = keys_;
    size_t end = 0;
    for (size_t query = 0; query < (mask_strides_[2] == 0 ? 1 : queries_); ++query) {
      const KeyStretch own = heard_stretch(mask_row(sample, head, query), keys_);
      first = std::min(first, own.first);
      end = std::max(end, own.end);
    }
    return {first, end};
  }

  // Lays so many rows, `row_of(i)`, down the columns of a panel, whose other columns become zero.
  template <typename RowOf>
  void fill_panel(const RowOf& row_of, size_t rows, size_t length, float* spare,
                  float* panel) const {
    for (size_t i = 0; i < rows; ++i)
      std::memcpy(spare + i * length, row_of(i), length * sizeof(float));
    std::fill(spare + rows * length, spare + panel_ * length, 0.0F);
    transpose_block(spare, length, panel_, length, panel, panel_);
  }

  void attend(const Run& run, size_t head, float* memory) const {
    const FloatKernels& floats = call_.floats();
    const auto [first_key, end_key] = heard_keys(run.sample, head);
    const size_t count = end_key - first_key;
    const size_t width = std::max(sizes_.key, sizes_.value);
    float* keys = memory;
    float* values = keys + count * sizes_.key;
    float* sums = keys + round_up(count * (sizes_.key + sizes_.value), kCacheLine);
    float* turned = sums + panel_;  // the queries, and later their results
    float* scores = turned + width * panel_;
    float* full_mask = scores + count * panel_;
    float* spare = full_mask + count * panel_;
    for (size_t k = 0; k < count; ++k) {
      std::memcpy(keys + k * sizes_.key, key_.row(run.sample, first_key + k) + head * sizes_.key,
                  sizes_.key * sizeof(float));
      std::memcpy(values + k * sizes_.value,
                  value_.row(run.sample, first_key + k) + head * sizes_.value,
                  sizes_.value * sizeof(float));
    }

    for (size_t row = run.first; row < run.end; row += panel_) {
      const size_t rows = std::min(panel_, run.end - row);
      const size_t lanes = round_up(rows, panel_ / 3);
      const auto query_of = [&](size_t i) {
        return query_.row(run.sample, token_of(run, row + i)) + head * sizes_.key;
      };
      fill_panel(query_of, rows, sizes_.key, spare, turned);
      floats.product(
          {keys, sizes_.key, 1, count, sizes_.key, turned, panel_, lanes, scores, panel_});

      const auto mask_of = [&](size_t i) {
        return mask_row(run.sample, head, token_of(run, row + i)) + first_key;
      };
      KeySoftmax softmax{scores, count, rows, sizes_.scale, nullptr, nullptr, sums};
      if (mask_ && mask_strides_[3] == 0) {
        for (size_t i = 0; i < count * panel_; ++i)
          full_mask[i] = i % panel_ < rows ? *mask_of(i % panel_) : 0;
        softmax.full_mask = full_mask;
      } else if (mask_ && mask_strides_[2] != 0) {
        fill_panel(mask_of, rows, count, spare, full_mask);
        softmax.full_mask = full_mask;
      } else if (mask_) {
        softmax.key_mask = mask_of(0);
      }
      floats.softmax(softmax);
      for (size_t i = 0; i < lanes; ++i) {
        const bool zeroes = sizes_.zeroes_nan && std::isnan(sums[i]);
        for (size_t k = 0; zeroes && k < count; ++k) scores[k * panel_ + i] = 0;
        sums[i] = zeroes ? 1 : 1 / sums[i];
      }

      floats.product(
          {values, 1, sizes_.value, sizes_.value, count, scores, panel_, lanes, turned, panel_});
      transpose_block(turned, panel_, sizes_.value, round_up(rows, 4), spare, sizes_.value);
      for (size_t i = 0; i < rows; ++i) {
        floats.multiply(spare + i * sizes_.value, 1, sums + i, 0,
                        out_ + ((row + i) * sizes_.heads + head) * sizes_.value, sizes_.value);
      }
    }
  }

  Call& call_;
  const HeadSizes& sizes_;
  size_t panel_;
  Tokens query_;
  Tokens key_;
  Tokens value_;
  Dims scores_;  // [batch, heads, queries, keys]
  size_t queries_ = 0;
  size_t keys_ = 0;
  const float* mask_ = nullptr;
  std::array<size_t, 4> mask_strides_{};
  Value list_;
  const int64_t* wanted_ = nullptr;
  float* out_ = nullptr;
};

}  // namespace

KeyStretch heard_stretch(const float* mask, size_t keys) {
  KeyStretch heard{0, keys};
  if (std::none_of(mask, mask + keys, [](float own) { return own > kHeard; })) return heard;
  while (mask[heard.first] <= kSilent) ++heard.first;
  while (mask[heard.end - 1] <= kSilent) --heard.end;
  return heard;
}

MaybePrepared prepare_attention(const Setup& setup) {
  const auto size = [&](const char* name) { return static_cast<size_t>(setup.integer(name, 0)); };
  const HeadSizes sizes{size("heads"), size("key_size"), size("value_size"),
                        setup.node.get<float>("scale", 1), size("zeroes_nan") != 0};
  for (const size_t own : {sizes.heads, sizes.key, sizes.value}) {
    if (own == 0 || own > kMostDepth) return std::nullopt;
  }
  return one_output(DType::f32,
                    [sizes](Call& call, Inputs in) { return Attender(call, sizes, in).run(); });
}

}  // namespace burnish::engine
