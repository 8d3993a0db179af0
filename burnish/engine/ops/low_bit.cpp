// What goes with low-bit weights: the rotation before a product, and the shortlist after the last.

#include <bit>
#include <cmath>

#include "burnish/engine/ops/ops.h"

namespace burnish::engine {
namespace {

constexpr size_t kMostListed = 512;

// Scores the likeliest words again, from their own rows of weights.
struct Shortlist {
  const FloatKernels* kernels;
  size_t words;
  size_t depth;
  size_t listed;
  const uint8_t* rows;  // with 128 added
  const float* scales;
  const float* bias;

  float score(const float* x, size_t word) const {
    return kernels->dot_bytes(x, rows + word * depth, depth) * scales[word] + bias[word];
  }

  // Of equal scores, the earlier word goes first. At least `listed` words reach the greatest score
  // of that many blocks, so the others need no look.
  std::span<size_t> choose(const float* scores, std::span<size_t> best) const {
    constexpr size_t kMostBlocks = 2048;
    const size_t length = round_up(parts_of(words, kMostBlocks), kCacheLine);
    const size_t blocks = parts_of(words, length);
    std::array<float, kMostBlocks> tops;
    for (size_t i = 0; i < blocks; ++i)
      tops[i] = kernels->greatest(scores + i * length, std::min(length, words - i * length));
    float bar = -INFINITY;
    if (blocks > listed) {
      std::array<float, kMostBlocks> sorted;
      std::copy_n(tops.begin(), blocks, sorted.begin());
      std::nth_element(sorted.begin(), &sorted[listed - 1], sorted.begin() + blocks,
                       std::greater());
      bar = sorted[listed - 1];
    }
    size_t count = 0;
    const auto keep_the_best = [&] {
      if (count <= listed) return;
      std::nth_element(best.begin(), best.begin() + static_cast<ptrdiff_t>(listed),
                       best.begin() + static_cast<ptrdiff_t>(count), [&](size_t a, size_t b) {
                         return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
                       });
      count = listed;
    };
    for (size_t i = 0; i < blocks; ++i) {
      for (size_t word = i * length; tops[i] >= bar && word < std::min(words, (i + 1) * length);
           ++word) {
        if (!(scores[word] >= bar)) continue;
        best[count++] = word;
        if (count == best.size()) keep_the_best();
      }
    }
    keep_the_best();
    return best.first(count);
  }

  void rescore(const float* rough, const float* x, float* out) const {
    std::array<size_t, 2 * kMostListed> room;
    const auto best = choose(rough, room);
    for (const size_t word : best) {
      for (size_t at = 0; at < depth; at += kCacheLine)
        __builtin_prefetch(rows + word * depth + at, 0, 2);
      __builtin_prefetch(scales + word);
      __builtin_prefetch(bias + word);
    }
    std::copy_n(rough, words, out);
    for (const size_t word : best) out[word] = score(x, word);
  }
};

Value rescored(Call& call, const Shortlist& list, const Value& rough, const Value& x) {
  if (x.rank() == 0 || x.width() != list.depth ||
      rough.dims() != x.dims().with(x.rank() - 1, static_cast<int64_t>(list.words))) {
    fail("the shapes {} and {} do not fit {} words.", to_string(rough.dims()), to_string(x.dims()),
         list.words);
  }
  if (!call.step_state() || !call.step_state()->full_logits) {
    return call.stage().add(DType::f32, rough.dims(), x.rows(), {rough, x.rows()}, {x, x.rows()},
                            [own = &list](const void* scores, const void* row, void* out) {
                              own->rescore(static_cast<const float*>(scores),
                                           static_cast<const float*>(row),
                                           static_cast<float*>(out));
                            });
  }
  const float* states = call.data<float>(x);
  Value result = call.make(DType::f32, rough.dims());
  auto* out = call.data<float>(result);
  call.spread(list.words, list.words * list.depth, [&](size_t first, size_t end) {
    for (size_t word = first; word < end; ++word) {
      for (size_t row = 0; row < x.rows(); ++row)
        out[row * list.words + word] = list.score(states + row * list.depth, word);
    }
  });
  return result;
}

}  // namespace

MaybePrepared prepare_rotation(const Setup& setup) {
  const auto block = static_cast<size_t>(setup.integer("block", 0));
  if (block < 16 || block > kMostDepth || !std::has_single_bit(block)) return std::nullopt;
  return one_output(DType::f32, [block, factor = setup.node.get<float>("factor", 1)](Call& call,
                                                                                     Inputs in) {
    const Value& x = in[0];
    if (x.count() % block != 0)
      fail("the shape {} has no whole blocks of {}.", to_string(x.dims()), block);
    const size_t width = x.count() > 0 && x.width() % block == 0 ? x.width() : block;
    const size_t rows = x.count() / width;
    return call.stage().add(
        DType::f32, x.dims(), rows, {x, rows}, {},
        [=, rotate = call.floats().rotate](const void* row, const void*, void* out) {
          rotate(static_cast<const float*>(row), block, factor, static_cast<float*>(out), width);
        });
  });
}

MaybePrepared prepare_shortlist(const Setup& setup) {
  const Tensor* table = setup.constants[2];
  const int64_t listed = setup.integer("listed", 0);
  if (!table || table->rank() != 2 || table->size() == 0 || listed < 1 ||
      listed > std::min<int64_t>(kMostListed, table->shape()[0])) {
    return std::nullopt;
  }
  const auto fits = [&](const Tensor* own) {
    return own && own->shape() == Shape{table->shape()[0]};
  };
  if (!fits(setup.constants[3]) || !fits(setup.constants[4])) return std::nullopt;
  Shortlist list{};
  if (Weights* weights = setup.weights) {
    auto* rows = weights->take<uint8_t>(table->size());
    std::ranges::transform(table->values<int8_t>(), rows,
                           [](int8_t weight) { return static_cast<uint8_t>(weight + 128); });
    list = {weights->kernels().floats,
            static_cast<size_t>(table->shape()[0]),
            static_cast<size_t>(table->shape()[1]),
            static_cast<size_t>(listed),
            rows,
            reinterpret_cast<const float*>(weights->keep(*setup.constants[3])),
            reinterpret_cast<const float*>(weights->keep(*setup.constants[4]))};
  }
  return one_output(DType::f32,
                    [list](Call& call, Inputs in) { return rescored(call, list, in[0], in[1]); },
                    {2, 3, 4});
}

}  // namespace burnish::engine
