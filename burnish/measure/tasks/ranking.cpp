// nDCG@10, of an embedder's neighbours and of a reranker's order.
//
// A sample's target may have "item", which numbers its query. An embedder's has "passage", the
// number of a sample that is no query, or "labels", as rows of a passage's number and its gain.
// A reranker's "labels" is its passage's gain.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/tasks/table.h"
#include "burnish/passes/fit/matrix.h"

namespace burnish {
namespace {

constexpr size_t kRanks = 10;
constexpr size_t kQueriesAtOnce = 256;
// A softmax at this share of the scores' standard deviation tells which passage is the relevant
// one. For the usual embedders that is the temperature at which they were trained.
constexpr double kTemperatureShare = 0.4;

using Order = std::vector<size_t>;

Order first_ranks(const std::vector<double>& scores) {
  Order order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + static_cast<ptrdiff_t>(std::min(kRanks, order.size()));
  std::ranges::partial_sort(order, end, std::greater(),
                            [&](size_t i) { return std::pair(scores[i], SIZE_MAX - i); });
  order.erase(end, order.end());
  return order;
}

double discounted_gain(const Order& order, const std::vector<double>& gains) {
  double sum = 0;
  for (size_t rank = 0; rank < order.size(); ++rank)
    sum += gains[order[rank]] / std::log2(static_cast<double>(rank) + 2);
  return sum;
}

// One query's passages: those that are among the first hits, or have a gain.
struct Ranked {
  std::vector<double> scores;  // the source's
  std::vector<double> gains;   // by the labels
  Order source;
  Order candidate;
  double variance = 0;  // of the source's scores of all passages
};

// `gains` may be empty.
Ranked ranked_by(const std::vector<double>& source, const std::vector<double>& candidate,
                 const std::vector<double>& gains) {
  Ranked query{.source = first_ranks(source), .candidate = first_ranks(candidate)};
  std::map<size_t, size_t> places;
  const auto keep = [&](size_t passage) {
    const auto [place, is_new] = places.try_emplace(passage, places.size());
    if (is_new) {
      query.scores.push_back(source[passage]);
      query.gains.push_back(gains.empty() ? 0 : gains[passage]);
    }
    return place->second;
  };
  for (Order* order : {&query.source, &query.candidate})
    std::ranges::transform(*order, order->begin(), keep);
  for (size_t passage = 0; passage < gains.size(); ++passage) {
    if (gains[passage] > 0) keep(passage);
  }
  const auto count = static_cast<double>(source.size());
  const double mean = std::reduce(source.begin(), source.end()) / count;
  for (const double score : source) query.variance += (score - mean) * (score - mean) / count;
  return query;
}

double temperature_of(const std::vector<Ranked>& queries) {
  double variance = 0;
  for (const Ranked& query : queries)
    variance += query.variance / static_cast<double>(queries.size());
  // Logits are no less sure than they say.
  return std::clamp(kTemperatureShare * std::sqrt(variance), 1e-12, 1.0);
}

// If the source is right, so many of its first hits are the `relevant` ones.
Scoring ranking_scoring(const std::vector<Ranked>& queries, Truth truth, size_t relevant) {
  std::vector<Counts> items;
  const double temperature = temperature_of(queries);
  for (const Ranked& query : queries) {
    std::vector<double> gains = query.gains;
    if (truth == Truth::source_scores) gains = softmax(query.scores, temperature);
    if (truth == Truth::source_answers) {
      gains.assign(query.scores.size(), 0);
      for (size_t rank = 0; rank < std::min(relevant, query.source.size()); ++rank)
        gains[query.source[rank]] = 1;
    }
    const double best = discounted_gain(first_ranks(gains), gains);
    if (!(best > 0)) continue;
    items.push_back({{{discounted_gain(query.source, gains) / best, 1}},
                     {{discounted_gain(query.candidate, gains) / best, 1}}});
  }
  return scoring_of(std::move(items));
}

void add_first_hits(std::vector<Figure>& figures, const std::vector<Ranked>& queries) {
  const auto same = std::ranges::count_if(
      queries, [](const Ranked& query) { return query.source[0] == query.candidate[0]; });
  add_share(figures, "first hits", static_cast<double>(same), static_cast<double>(queries.size()));
}

void add_vector(Matrix& vectors, const Tensor& output, bool keeps_length) {
  if (output.rank() != 2 || output.shape()[0] != 1) {
    throw InputError(
        strf("'ndcg' needs one vector for each sample, and a sample's output is {}.\nEnd the "
             "model with its pooling, or give --metric cosine.",
             describe(output)));
  }
  const std::vector<float> values = output.to_floats();
  const float length =
      keeps_length
          ? 1
          : std::sqrt(std::transform_reduce(values.begin(), values.end(), values.begin(), 1e-30F));
  vectors.columns = values.size();
  std::ranges::transform(values, vectors.add_row().begin(), [&](float x) { return x / length; });
}

class RetrievalMeter final : public TaskMeter {
 public:
  explicit RetrievalMeter(bool by_dot) : by_dot_(by_dot) {}

  void add(const Answered& sample) override {
    const TensorMap& target = sample.target;
    const bool is_passage = target.contains("passage");
    if (is_passage && !places_.emplace(target.at("passage").to_ints().at(0), places_.size()).second)
      return;
    Side& side = is_passage ? passages_ : queries_;
    add_vector(side.source, sample.expected[0], by_dot_);
    add_vector(side.candidate, sample.outputs[0], by_dot_);
    side.targets.push_back(target);
    ranked_.reset();
  }

  std::vector<Scoring> scorings(Truth truth) const override {
    return {ranking_scoring(ranked().in_own_index, truth, kRanks),
            ranking_scoring(ranked().in_sources_index, truth, kRanks)};
  }

  std::vector<Figure> figures() const override {
    double kept = 0;
    double all = 0;
    for (const Ranked& query : ranked().in_own_index) {
      for (const size_t hit : query.source)
        kept += static_cast<double>(std::ranges::count(query.candidate, hit));
      all += static_cast<double>(query.source.size());
    }
    std::vector<Figure> figures;
    add_share(figures, "nearest neighbours", kept, all);
    add_first_hits(figures, ranked().in_own_index);
    return figures;
  }

 private:
  struct Side {
    Matrix source;
    Matrix candidate;
    std::vector<TensorMap> targets;
  };
  // Users who have indexed their corpus with the source go on to ask it with the candidate.
  struct Searches {
    std::vector<Ranked> in_own_index;
    std::vector<Ranked> in_sources_index;
  };

  std::vector<double> gains_of(const TensorMap& query) const {
    std::vector<double> gains(passages_.targets.size());
    const auto rows =
        query.contains(kLabels) ? query.at(kLabels).to_doubles() : std::vector<double>();
    for (size_t at = 0; at + 1 < rows.size(); at += 2) {
      const auto place = places_.find(std::llround(rows[at]));
      if (place != places_.end()) gains[place->second] = rows[at + 1];
    }
    return gains;
  }

  // Without passages, each sample asks for the others.
  const Searches& ranked() const {
    if (ranked_) return *ranked_;
    Searches& searches = ranked_.emplace();
    const bool is_symmetric = passages_.targets.empty();
    const Side& corpus = is_symmetric ? queries_ : passages_;
    if (queries_.targets.empty() || corpus.targets.size() < (is_symmetric ? 3 : 2)) return searches;
    const Matrix sources_index = transposed(corpus.source);
    const Matrix own_index = transposed(corpus.candidate);
    for (size_t first = 0; first < queries_.targets.size(); first += kQueriesAtOnce) {
      Positions block(std::min(kQueriesAtOnce, queries_.targets.size() - first));
      std::iota(block.begin(), block.end(), first);
      const Matrix source = product(select_rows(queries_.source, block), sources_index);
      const Matrix own = product(select_rows(queries_.candidate, block), own_index);
      const Matrix mixed = product(select_rows(queries_.candidate, block), sources_index);
      for (const size_t query : block) {
        const auto scores_in = [&](const Matrix& all) {
          std::vector<double> row(all.row(query - first).begin(), all.row(query - first).end());
          if (is_symmetric) row.erase(row.begin() + static_cast<ptrdiff_t>(query));
          return row;
        };
        const std::vector<double> gains = gains_of(queries_.targets[query]);
        searches.in_own_index.push_back(ranked_by(scores_in(source), scores_in(own), gains));
        searches.in_sources_index.push_back(ranked_by(scores_in(source), scores_in(mixed), gains));
      }
    }
    return searches;
  }

  bool by_dot_;
  Side queries_;
  Side passages_;
  std::map<int64_t, size_t> places_;  // of the passages, by their numbers
  mutable std::optional<Searches> ranked_;
};

class RerankingMeter final : public TaskMeter {
 public:
  void add(const Answered& sample) override {
    if (sample.expected[0].size() != 1 || !sample.target.contains(kItem)) {
      throw InputError(
          "'rerank-ndcg' needs one score for each sample, and to know its query.\nGive a table of "
          "queries and passages with --task reranking, or choose another metric.");
    }
    Query& query = queries_[sample.target.at(kItem).to_ints().at(0)];
    query.source.push_back(sample.expected[0].to_doubles()[0]);
    query.candidate.push_back(sample.outputs[0].to_doubles()[0]);
    const auto label = sample.target.find(kLabels);
    query.gains.push_back(label == sample.target.end() ? 0 : label->second.to_doubles().at(0));
  }

  std::vector<Scoring> scorings(Truth truth) const override {
    return {ranking_scoring(ranked(), truth, 1)};
  }

  std::vector<Figure> figures() const override {
    std::vector<Figure> figures;
    add_first_hits(figures, ranked());
    return figures;
  }

 private:
  struct Query {
    std::vector<double> source;
    std::vector<double> candidate;
    std::vector<double> gains;
  };

  std::vector<Ranked> ranked() const {
    std::vector<Ranked> all;
    for (const auto& [number, own] : queries_) {
      if (own.source.size() > 1) all.push_back(ranked_by(own.source, own.candidate, own.gains));
    }
    return all;
  }

  std::map<int64_t, Query> queries_;
};

}  // namespace

std::unique_ptr<TaskMeter> retrieval_meter(const MeterContext& context) {
  return std::make_unique<RetrievalMeter>(context.facts.ranks_by_dot);
}

std::unique_ptr<TaskMeter> reranking_meter(const MeterContext& /*context*/) {
  return std::make_unique<RerankingMeter>();
}

}  // namespace burnish
