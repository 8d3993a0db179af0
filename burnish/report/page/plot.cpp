// The goal's cost against drop. Places are shares of the plot's size, so that it stretches and its
// text does not.

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"
#include "burnish/report/page/axes.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/labels.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/pareto_front.h"

namespace burnish::page {
namespace {

// The least size in pixels that the style sheet gives the plot, with names and with numbers only.
constexpr double kWideWidth = 640;
constexpr double kNarrowWidth = 250;
constexpr double kHeight = 320;

// Shares of the width: before the drop's axis, and for the candidates whose drop is unknown.
constexpr double kInset = 0.04;
constexpr double kLane = 0.16;

struct Point {
  size_t index = 0;
  Estimate cost;
  std::optional<Estimate> drop;
  std::string kind;  // "winner", "plain" or "rejected"
  bool on_front = false;
};

struct Frame {
  Axis cost;
  Axis drop;
  double end = 1;  // of the drop's axis

  double x(double value) const { return kInset + (end - kInset) * drop.place(value); }
  double x(const Point& point) const { return point.drop ? x(point.drop->value) : (end + 1) / 2; }
  double y(double value) const { return 1 - cost.place(value); }
};

std::string share(double place) { return strf("{:.2f}%", 100 * place); }

// An end that is unknown falls on the value.
std::optional<Estimate> span_of(const std::optional<Estimate>& estimate) {
  if (!estimate || std::isnan(estimate->value)) return std::nullopt;
  const auto& [value, low, high] = *estimate;
  return Estimate{value, std::fmin(low, value), std::fmax(high, value)};
}

// A time is the baseline's over a speed-up, and takes its interval from that.
Estimate cost_span(const Report& report, const Candidate& candidate) {
  const double cost = goal_cost(report, candidate);
  const std::optional<Estimate> speedup = span_of(candidate.speedup);
  if (!speedup || speedup->low <= 0 || report.goal.by_size) return {cost, cost, cost};
  return {cost, cost * speedup->value / speedup->high, cost * speedup->value / speedup->low};
}

std::vector<Point> points_of(const Report& report) {
  std::vector<Point> points;
  for (size_t index = 0; index < report.candidates.size(); ++index) {
    const Candidate& candidate = report.candidates[index];
    if (std::isnan(goal_cost(report, candidate))) continue;
    const bool out = candidate.outcome == Outcome::rejected || candidate.outcome == Outcome::failed;
    Point point{index, cost_span(report, candidate), span_of(evidence_of(candidate).drop),
                out ? "rejected" : "plain"};
    if (candidate.outcome == Outcome::winner) point.kind = "winner";
    if (!point.drop && candidate.lossless && !out) point.drop = Estimate();
    points.push_back(point);
  }
  return points;
}

// Marks the candidates of the front, and returns them in its order.
std::vector<Point> mark_front(const Report& report, std::vector<Point>& points) {
  std::vector<Point> front;
  for (const size_t index : front_of(report)) {
    const auto point = std::ranges::find(points, index, &Point::index);
    point->on_front = true;
    front.push_back(*point);
  }
  return front;
}

Frame frame_of(const std::vector<Point>& points, std::optional<double> budget, bool by_size) {
  Estimate costs = points.front().cost;
  Estimate drops;
  double end = 1;
  for (const Point& point : points) {
    // A wild interval is cut at the plot's edge, and does not squash the rest.
    costs.low = std::min(costs.low, point.cost.value);
    costs.high = std::max(costs.high, std::min(point.cost.high, 1.5 * point.cost.value));
    if (point.drop) {
      drops.low = std::min(drops.low, point.drop->low);
      drops.high = std::max(drops.high, point.drop->high);
    } else {
      end = 1 - kLane;
    }
  }
  return {(by_size ? size_axis : time_axis)(costs.low, costs.high),
          drop_axis(drops.low, drops.high, budget), end};
}

Json line(double x1, double y1, double x2, double y2) {
  return {{"x1", share(x1)}, {"y1", share(y1)}, {"x2", share(x2)}, {"y2", share(y2)}};
}

// Steps, because nothing lies between two candidates.
Json front_lines(const std::vector<Point>& front, const Frame& frame) {
  Json lines = Json::array();
  for (size_t i = 0; i < front.size(); ++i) {
    const bool last = i + 1 == front.size();
    const double y = frame.y(front[i].cost.value);
    const double next = last ? frame.end : frame.x(front[i + 1]);
    lines.push_back(line(frame.x(front[i]), y, next, y));
    if (!last) lines.push_back(line(next, y, next, frame.y(front[i + 1].cost.value)));
  }
  return lines;
}

Json point_json(const Point& point, const Frame& frame, const Report& report) {
  const CandidateCells row = cells_of(report, point.index);
  const double x = frame.x(point);
  const double y = frame.y(point.cost.value);
  Json intervals = Json::array({line(x, frame.y(point.cost.low), x, frame.y(point.cost.high))});
  if (point.drop) {
    intervals.push_back(line(frame.x(point.drop->low), y, frame.x(point.drop->high), y));
  }
  return {{"number", point.index + 1},
          {"kind", point.kind + (point.on_front ? " best" : "")},
          {"winner", point.kind == "winner"},
          {"x", share(x)},
          {"y", share(y)},
          {"intervals", intervals},
          {"tip", Cells{strf("{}. {}", point.index + 1, row.title()),
                        strf("time {}, speed-up {}", row.time, row.speedup),
                        "drop " + (row.drop == "-" ? "not measured" : row.drop), row.reason}}};
}

// The winner chooses its label first, and is drawn last.
int rank_of(const Point& point) {
  if (point.kind == "winner") return 0;
  if (point.index == 0) return 1;
  return point.on_front ? 2 : 3;
}

Json labels_of(const std::vector<Point>& points, const Frame& frame, const Report& report,
               bool wide) {
  constexpr size_t kMostNames = 14;
  const double width = wide ? kWideWidth : kNarrowWidth;
  std::vector<Mark> marks;
  for (const Point& point : points) {
    const std::string number = std::to_string(point.index + 1);
    Mark& mark = marks.emplace_back(width * frame.x(point), kHeight * frame.y(point.cost.value));
    if (wide && (rank_of(point) < 3 || points.size() <= kMostNames)) {
      mark.texts.push_back(number + ". " + cells_of(report, point.index).title());
    }
    if (rank_of(point) < (wide ? 3 : 2)) {
      mark.texts.push_back(number + ". " + report.candidates[point.index].name);
    }
    mark.texts.push_back(number);
  }
  const auto labels = place_labels(marks, width, kHeight);
  Json items = Json::array();
  for (size_t i = 0; i < points.size(); ++i) {
    if (!labels[i]) continue;
    items.push_back({{"text", labels[i]->text},
                     {"kind", points[i].kind},
                     {"x", share(frame.x(points[i]))},
                     {"y", share(frame.y(points[i].cost.value))},
                     {"dx", labels[i]->dx},
                     {"dy", labels[i]->dy}});
  }
  return {{"kind", wide ? "wide" : "narrow"}, {"items", items}};
}

Json axes_json(const Frame& frame, const Report& report) {
  const std::optional<double>& budget = report.max_drop;
  const auto scale = [](const Axis& axis, const char* remark) { return axis.knee ? remark : ""; };
  Json axes = {{"x_title", strf("Drop ({}{})", budget ? report.metric : "no budget",
                                scale(frame.drop, "; logarithmic beyond the budget"))},
               {"y_title", strf("{}{}", report.goal.cost, scale(frame.cost, " (logarithmic)"))},
               {"x_ticks", Json::array()},
               {"y_ticks", Json::array()},
               {"budget", nullptr},
               {"lane", nullptr}};
  for (const Tick& tick : frame.drop.ticks) {
    axes["x_ticks"].push_back({{"at", share(frame.x(tick.value))}, {"text", tick.text}});
  }
  for (const Tick& tick : frame.cost.ticks) {
    axes["y_ticks"].push_back({{"at", share(frame.y(tick.value))}, {"text", tick.text}});
  }
  if (budget) {
    axes["budget"] = {{"at", share(frame.x(*budget))},
                      {"beyond", share(frame.end - frame.x(*budget))},
                      {"text", strf("budget {:g}%", 100 * *budget)}};
  }
  if (frame.end < 1)
    axes["lane"] = {{"at", share(frame.end)}, {"middle", share((frame.end + 1) / 2)}};
  return axes;
}

std::string caption_of(const Report& report, const std::vector<Point>& points) {
  std::string caption =
      strf("Lower is {}, and the numbers are rows of the table of candidates.", report.goal.better);
  if (report.max_drop) {
    caption +=
        " A candidate passes only if its whole interval of drop is within the budget. The line "
        "shows what another budget might buy; only the best were checked on held-out samples.";
  }
  if (const size_t untimed = report.candidates.size() - points.size(); untimed > 0) {
    caption +=
        strf(" {}, and so not shown: {}.", report.goal.by_size ? "Without a file" : "Not timed",
             counted(untimed, "candidate"));
  }
  return caption;
}

}  // namespace

Json plot_section(const Report& report, const Table& offers) {
  const std::string title = report.goal.by_size ? "Size against drop" : "Time against drop";
  std::vector<Point> points = points_of(report);
  if (points.empty()) return section("plot", title, {footnote("Not measured: nothing was timed.")});

  const std::vector<Point> front = mark_front(report, points);
  const Frame frame = frame_of(points, report.max_drop, report.goal.by_size);
  std::ranges::stable_sort(points, {}, rank_of);
  Json plot = axes_json(frame, report);
  plot["type"] = "plot";
  plot["title"] = title;
  plot["better"] = report.goal.better;
  plot["front"] = front_lines(front, frame);
  plot["labels"] = {labels_of(points, frame, report, true),
                    labels_of(points, frame, report, false)};
  for (auto point = points.rbegin(); point != points.rend(); ++point) {
    plot["points"].push_back(point_json(*point, frame, report));
  }
  std::vector<Json> blocks = {plot, footnote(caption_of(report, points))};
  if (!offers.rows.empty()) blocks.push_back(table_block(offers));
  return section("plot", title, blocks);
}

}  // namespace burnish::page
