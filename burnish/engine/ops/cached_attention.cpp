// Attention over a paged cache. The inputs are the query, the step's keys and values as [sequences,
// tokens, heads * size], and the mask. Without keys and values, it attends to the encoder's.

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

constexpr size_t kQueriesATask = 16 * size_t{kPagedQueries};

struct CachedLayer {
  size_t layer;
  size_t query_heads;
  CachedHeads heads;
  float scale;
  bool zeroes_nan;
};

class CacheReader {
 public:
  CacheReader(Call& call, const CachedLayer& layer, Inputs in)
      : call_(call), layer_(layer), group_(layer.query_heads / layer.heads.count) {
    StepState* state = call.step_state();
    cache_ = !state ? nullptr : in[1] ? &state->own : &state->encoded;
    if (!cache_ || layer.layer >= cache_->layers().size() ||
        cache_->layers()[layer.layer] != layer.heads) {
      fail("it has no cache.");
    }
    const Dims scores = {static_cast<int64_t>(cache_->sequences()),
                         static_cast<int64_t>(layer.query_heads), in[0].dims().from_end(2),
                         static_cast<int64_t>(cache_->length())};
    tokens_ = static_cast<size_t>(scores[2]);
    if (scores.count() == 0 || (in[1] && tokens_ > cache_->length()))
      fail("scores of the shape {} do not fit the cache.", to_string(scores));
    const auto rows_of = [&](const Value& x, size_t width) {
      if (x.dims() != Dims{scores[0], scores[2], static_cast<int64_t>(width)})
        fail("the shape {} does not fit scores of {}.", to_string(x.dims()), to_string(scores));
      return call.data<float>(x);
    };
    queries_ = rows_of(in[0], layer.query_heads * layer.heads.key_size);
    if (in[1]) keys_ = rows_of(in[1], layer.heads.count * layer.heads.key_size);
    if (in[1]) values_ = rows_of(in[2], layer.heads.count * layer.heads.value_size);
    if (in[3]) read_mask(in[3], scores);
  }

  Value run() {
    const size_t sequences = cache_->sequences();
    Value result = call_.make(DType::f32,
                              {static_cast<int64_t>(sequences), static_cast<int64_t>(tokens_),
                               static_cast<int64_t>(layer_.query_heads * layer_.heads.value_size)});
    out_ = call_.data<float>(result);
    Team& team = call_.team();
    const size_t seats = team.seats();
    const size_t stride = round_up(cache_->length(), kPageLength) + kPageLength;
    const Value scratch = call_.scratch(seats * kPagedQueries * stride * sizeof(float));
    auto* scores = call_.data<float>(scratch);

    // Beams are neighbours, so that the pages which they share are read from memory once.
    const size_t heads = layer_.heads.count * sequences;
    const size_t blocks = parts_of(tokens_ * group_, kQueriesATask);
    if (heads * blocks > Team::kMostTasks) fail("there are too many queries.");
    const auto store_head = [&](size_t i, size_t) { store(i % sequences, i / sequences); };
    if (keys_ && blocks > 1) team.run(heads, seats, store_head);
    team.run(heads * blocks, seats, [&](size_t task, size_t seat) {
      const size_t i = task / blocks;
      if (keys_ && blocks == 1) store_head(i, seat);
      const size_t first = task % blocks * kQueriesATask;
      attend(i % sequences, i / sequences, first, std::min(first + kQueriesATask, tokens_ * group_),
             scores + seat * kPagedQueries * stride, stride);
    });
    return result;
  }

 private:
  void read_mask(const Value& given, const Dims& scores) {
    if (broadcast(scores, given.dims()) != scores)
      fail("a mask of the shape {} does not fit scores of {}.", to_string(given.dims()),
           to_string(scores));
    const Value whole = given.with_rank(4);
    mask_ = whole.dims()[3] == scores[3] ? whole
                                         : expanded(call_, whole, whole.dims().with(3, scores[3]));
    mask_strides_ = broadcast_strides(mask_.dims(), 4);
    masks_ = call_.data<float>(mask_);
    heard_ = call_.scratch(mask_.rows() * sizeof(KeyStretch));
    stretches_ = call_.data<KeyStretch>(heard_);
    const size_t keys = cache_->length();
    call_.spread(mask_.rows(), mask_.bytes(), [&](size_t first, size_t end) {
      for (size_t row = first; row < end; ++row)
        stretches_[row] = heard_stretch(masks_ + row * keys, keys);
    });
  }

  void store(size_t sequence, size_t head) const {
    const CachedHeads& sizes = layer_.heads;
    for (size_t token = 0; token < tokens_; ++token) {
      const size_t place = (sequence * tokens_ + token) * sizes.count + head;
      cache_->store(layer_.layer, head, sequence, cache_->length() - tokens_ + token,
                    keys_ + place * sizes.key_size, values_ + place * sizes.value_size);
    }
  }

  // A head's queries are counted token by token, with those of its group side by side.
  void attend(size_t sequence, size_t head, size_t first, size_t end, float* scores,
              size_t stride) const {
    const size_t keys = cache_->length();
    PagedAttention task{.pages = cache_->pages(sequence),
                        .keys_at = cache_->keys_at(layer_.layer, head),
                        .values_at = cache_->values_at(layer_.layer, head),
                        .key_size = layer_.heads.key_size,
                        .value_size = layer_.heads.value_size,
                        .scale = layer_.scale,
                        .zeroes_nan = layer_.zeroes_nan,
                        .scores = scores,
                        .score_stride = stride};
    for (; first < end; first += task.count) {
      task.count = std::min<size_t>(kPagedQueries, end - first);
      task.first = masks_ ? keys : 0;
      task.end = masks_ ? 0 : keys;
      for (size_t i = 0; i < task.count; ++i) {
        const size_t token = (first + i) / group_;
        const size_t own = head * group_ + (first + i) % group_;
        const size_t place = (sequence * tokens_ + token) * layer_.query_heads + own;
        task.queries[i] = queries_ + place * task.key_size;
        task.outs[i] = out_ + place * task.value_size;
        if (!masks_) continue;
        const size_t at =
            sequence * mask_strides_[0] + own * mask_strides_[1] + token * mask_strides_[2];
        task.masks[i] = masks_ + at;
        task.first = std::min(task.first, stretches_[at / keys].first);
        task.end = std::max(task.end, stretches_[at / keys].end);
      }
      call_.floats().attend_pages(task);
    }
  }

  Call& call_;
  const CachedLayer& layer_;
  size_t group_;
  PagedCache* cache_ = nullptr;
  size_t tokens_ = 0;
  const float* queries_ = nullptr;
  const float* keys_ = nullptr;
  const float* values_ = nullptr;
  float* out_ = nullptr;
  Value mask_;
  Dims mask_strides_;
  const float* masks_ = nullptr;
  Value heard_;
  KeyStretch* stretches_ = nullptr;  // for each row of the mask
};

}  // namespace

MaybePrepared prepare_cached_attention(const Setup& setup) {
  const auto size = [&](const char* name) { return static_cast<size_t>(setup.integer(name, 0)); };
  const CachedLayer layer{size("layer"),
                          size("heads"),
                          {size("key_heads"), size("key_size"), size("value_size")},
                          setup.node.get<float>("scale", 1),
                          size("zeroes_nan") != 0};
  for (const size_t own :
       {layer.query_heads, layer.heads.count, layer.heads.key_size, layer.heads.value_size}) {
    if (own == 0 || own > kMostDepth) return std::nullopt;
  }
  if (layer.query_heads % layer.heads.count != 0 ||
      setup.node.has_input(1) != setup.node.has_input(2)) {
    return std::nullopt;
  }
  return one_output(DType::f32,
                    [layer](Call& call, Inputs in) { return CacheReader(call, layer, in).run(); });
}

}  // namespace burnish::engine
