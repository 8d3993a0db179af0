// COCO's mean average precision, over the IoUs from 0.5 to 0.95, of the boxes that a model gives.
//
// A sample's "labels" have a row for each object: its left, top, right and bottom as shares of the
// picture, its class, and 1 for a crowd. "size" is the height and the width of the model's input.

#include <algorithm>
#include <array>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {
namespace {

constexpr size_t kOverlaps = 10;
constexpr size_t kRecalls = 101;
constexpr size_t kMostBoxes = 100;  // of a class in a picture
constexpr size_t kLabelColumns = 6;
// A model that scores a fixed set of boxes gives those above this, as transformers' pipeline does.
constexpr double kLeastScore = 0.5;
constexpr double kLeastDoubtedScore = 0.05;

struct Box {
  std::array<double, 4> corners{};
  int64_t of_class = 0;
  double score = 1;  // of an object, the chance that it is there
  bool is_crowd = false;
};
using Boxes = std::vector<Box>;

double area_of(const std::array<double, 4>& corners) {
  return std::max(corners[2] - corners[0], 0.0) * std::max(corners[3] - corners[1], 0.0);
}

double overlap_of(const Box& box, const Box& object) {
  const auto& [a, b] = std::pair(box.corners, object.corners);
  const double common = area_of(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return common > 0 ? common / (area_of(a) + (object.is_crowd ? 0 : area_of(b) - common)) : 0;
}

Boxes above(Boxes boxes, double score) {
  std::erase_if(boxes, [&](const Box& box) { return box.score <= score; });
  return boxes;
}

// A box and, at each IoU, the chance of the object that it found: 0 for none, -1 for a crowd.
struct Match {
  double score = 0;
  size_t picture = 0;
  std::array<double, kOverlaps> found{};
};

// The boxes of one class, or of all together.
struct Curve {
  std::vector<Match> matches;
  std::vector<std::pair<size_t, double>> objects;  // the picture and the chance
};

// The best box chooses first, and takes the free object that it overlaps most.
void match_boxes(Boxes boxes, const Boxes& objects, size_t picture, bool pools,
                 std::map<int64_t, Curve>& curves) {
  for (const Box& object : objects) {
    if (!object.is_crowd)
      curves[pools ? 0 : object.of_class].objects.emplace_back(picture, object.score);
  }
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  std::vector<std::array<bool, kOverlaps>> taken(objects.size());
  std::map<int64_t, size_t> counts;
  for (const Box& box : boxes) {
    if (++counts[box.of_class] > kMostBoxes) continue;
    Match match{box.score, picture};
    for (size_t level = 0; level < kOverlaps; ++level) {
      std::optional<size_t> best;
      std::pair<bool, double> most(false, 0);
      for (size_t i = 0; i < objects.size(); ++i) {
        if (objects[i].of_class != box.of_class || taken[i][level]) continue;
        const std::pair own(!objects[i].is_crowd, overlap_of(box, objects[i]));
        if (own.second < 0.5 + 0.05 * static_cast<double>(level) || own < most) continue;
        best = i;
        most = own;
      }
      if (!best) continue;
      taken[*best][level] = !objects[*best].is_crowd;
      match.found[level] = objects[*best].is_crowd ? -1 : objects[*best].score;
    }
    curves[pools ? 0 : box.of_class].matches.push_back(match);
  }
}

// At each recall, the best precision that is reached there or later.
double average_precision(const Curve& curve, size_t level, double objects,
                         std::span<const double> weights) {
  std::array<double, kRecalls> precisions{};
  double right = 0;
  double given = 0;
  for (const Match& match : curve.matches) {
    if (match.found[level] < 0) continue;
    given += weights[match.picture];
    right += weights[match.picture] * match.found[level];
    const auto recall = static_cast<size_t>(right / objects * (kRecalls - 1) + 1e-9);
    double& precision = precisions[std::min(recall, kRecalls - 1)];
    precision = std::max(precision, right / given);
  }
  double sum = 0;
  double best = 0;
  for (size_t i = kRecalls; i-- > 0;) sum += best = std::max(best, precisions[i]);
  return sum / kRecalls;
}

double mean_precision(const std::map<int64_t, Curve>& curves, std::span<const double> weights) {
  double sum = 0;
  double count = 0;
  bool has_boxes = false;
  for (const auto& [number, curve] : curves) {
    double objects = 0;
    for (const auto& [picture, chance] : curve.objects) objects += weights[picture] * chance;
    for (size_t level = 0; objects > 0 && level < kOverlaps; ++level, ++count)
      sum += average_precision(curve, level, objects, weights);
    has_boxes |= !curve.matches.empty();
  }
  return count > 0 ? sum / count : has_boxes ? 0 : 1;
}

class BoxesMeter final : public TaskMeter {
 public:
  explicit BoxesMeter(const MeterContext& context)
      : is_listed_(context.claimed.size() == 3), classes_(context.facts.classes.size()) {}

  void add(const Answered& sample) override {
    const auto decode = [&](const std::vector<Tensor>& outputs) {
      return is_listed_ ? listed_boxes(outputs, sample.target) : scored_boxes(outputs);
    };
    const double least = is_listed_ ? -INFINITY : kLeastScore;
    Picture& picture = pictures_.emplace_back(Picture{decode(sample.expected)});
    picture.source = above(picture.doubted, least);
    picture.candidate = above(decode(sample.outputs), least);
    if (!sample.target.contains(kLabels)) return;
    const Tensor& labels = sample.target.at(kLabels);
    if (labels.rank() != 2 || labels.shape()[1] != kLabelColumns) {
      throw InputError(
          strf("a picture's labels are {}.\nGive the samples as COCO's JSON.", describe(labels)));
    }
    const std::vector<double> rows = labels.to_doubles();
    Boxes& objects = picture.labels.emplace();
    for (const double* row = rows.data(); row < rows.data() + rows.size(); row += kLabelColumns)
      objects.push_back({{row[0], row[1], row[2], row[3]}, std::llround(row[4]), 1, row[5] > 0});
  }

  // By the source's scores the classes are pooled: one near tie would decide a rare class.
  std::vector<Scoring> scorings(Truth truth) const override {
    std::map<int64_t, Curve> source;
    std::map<int64_t, Curve> candidate;
    const bool pools = truth == Truth::source_scores;
    size_t count = 0;
    for (const Picture& picture : pictures_) {
      Boxes objects = pools ? picture.doubted : picture.source;
      if (truth == Truth::labels) {
        if (!picture.labels) continue;
        objects = *picture.labels;
      }
      for (Box& object : objects) object.score = pools ? object.score : 1;
      match_boxes(picture.source, objects, count, pools, source);
      match_boxes(picture.candidate, objects, count++, pools, candidate);
    }
    for (auto* curves : {&source, &candidate}) {
      for (auto& [number, curve] : *curves)
        std::ranges::stable_sort(curve.matches, std::greater(), &Match::score);
    }
    return {{count, [source, candidate](std::span<const double> weights) {
               return ScorePair{mean_precision(source, weights),
                                mean_precision(candidate, weights)};
             }}};
  }

  std::vector<Figure> figures() const override {
    std::map<int64_t, Curve> curves;
    for (const Picture& own : pictures_) match_boxes(own.candidate, own.source, 0, true, curves);
    const auto kept = std::ranges::count_if(curves[0].matches,
                                            [](const Match& match) { return match.found[0] > 0; });
    std::vector<Figure> figures;
    add_share(figures, "boxes", static_cast<double>(kept),
              static_cast<double>(curves[0].objects.size()));
    return figures;
  }

 private:
  struct Picture {
    Boxes doubted;  // the source's, with those under the threshold
    Boxes source;
    Boxes candidate;
    std::optional<Boxes> labels;
  };

  static void require_corners(const Tensor& corners, size_t boxes) {
    if (corners.size() == 4 * boxes) return;
    throw InputError(
        strf("'map' needs four numbers for each of {} boxes, and has {}.\nChoose "
             "another metric.",
             boxes, describe(corners)));
  }

  // Corners in the input's pixels, as torchvision's detectors give them.
  static Boxes listed_boxes(const std::vector<Tensor>& outputs, const TensorMap& target) {
    const std::vector<double> scores = outputs[0].to_doubles();
    require_corners(outputs[1], scores.size());
    const std::vector<double> corners = outputs[1].to_doubles();
    const std::vector<int64_t> classes = outputs[2].to_ints();
    const auto size =
        target.contains("size") ? target.at("size").to_doubles() : std::vector(2, 1.0);
    Boxes boxes;
    for (size_t i = 0; i < scores.size(); ++i) {
      const double* own = &corners[4 * i];
      boxes.push_back({{own[0] / size[1], own[1] / size[0], own[2] / size[1], own[3] / size[0]},
                       classes.at(i),
                       scores[i]});
    }
    return boxes;
  }

  // Centres and sizes, as DETR's family gives them. A model with no class for "nothing" scores each
  // class on its own.
  Boxes scored_boxes(const std::vector<Tensor>& outputs) const {
    const auto logits = rows_of_logits(outputs[0], "map");
    require_corners(outputs[1], logits.size());
    const std::vector<double> places = outputs[1].to_doubles();
    Boxes boxes;
    for (size_t i = 0; i < logits.size(); ++i) {
      const double* own = &places[4 * i];
      const auto offer = [&](size_t number, double score) {
        if (score <= kLeastDoubtedScore) return;
        boxes.push_back(
            {{own[0] - own[2] / 2, own[1] - own[3] / 2, own[0] + own[2] / 2, own[1] + own[3] / 2},
             static_cast<int64_t>(number),
             score});
      };
      if (logits[i].size() == classes_) {
        for (size_t k = 0; k < classes_; ++k) offer(k, 1 / (1 + std::exp(-logits[i][k])));
      } else if (logits[i].size() > 1) {
        std::vector<double> chances = softmax(logits[i], 1);
        chances.pop_back();
        offer(best_of(chances), std::ranges::max(chances));
      }
    }
    return boxes;
  }

  bool is_listed_;
  size_t classes_;
  std::vector<Picture> pictures_;
};

}  // namespace

std::unique_ptr<TaskMeter> boxes_meter(const MeterContext& context) {
  return std::make_unique<BoxesMeter>(context);
}

}  // namespace burnish
