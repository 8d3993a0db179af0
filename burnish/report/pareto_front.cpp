#include "burnish/report/pareto_front.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/report/fields.h"

namespace burnish {
namespace {

bool is_over_limit(const Json& report, const Json& candidate) {
  const Json& limit = optional_field(report, "latency_limit");
  if (limit.is_null() || limit.at("met") == false) return false;
  const Json& p90 = candidate.at("p90_milliseconds");
  return read_number(p90.is_null() ? candidate.at("milliseconds") : p90) >
         read_number(limit.at("milliseconds"));
}

// Minus infinity for a lossless candidate, and NaN if it is unknown or no budget would excuse it.
double drop_of(const Json& report, const Json& candidate) {
  const Json& outcome = candidate.at("outcome");
  const Json& drop = candidate.at("drop");
  if (outcome == "failed") return NAN;
  if (drop.is_null()) {
    const bool checked = candidate.at("verified").get<bool>() || candidate.at("samples") != 0;
    return candidate.at("lossless").get<bool>() && checked && outcome != "rejected" ? -INFINITY
                                                                                    : NAN;
  }
  // Otherwise it was rejected for something else than its drop.
  const double needed = std::fmax(read_number(drop.at("high")),
                                  read_number(optional_field(candidate, "budget_needed")));
  const bool over = !(needed <= read_number(report.at("gate").at("max_drop")));
  return outcome != "rejected" || over ? read_number(drop.at("value")) : NAN;
}

}  // namespace

std::string goal_of(const Json& report) { return report.value("goal", "latency"); }

double goal_cost(const Json& report, const Json& candidate) {
  const std::string goal = goal_of(report);
  double cost = read_number(candidate.at(goal == "size" ? "bytes" : "milliseconds"));
  if (goal == "throughput") cost = 1e3 / read_number(candidate.at("samples_per_second"));
  return cost > 0 && std::isfinite(cost) ? cost : NAN;
}

std::vector<size_t> front_of(const Json& report) {
  std::vector<std::tuple<double, double, size_t>> points;
  const Json& candidates = report.at("candidates");
  for (size_t index = 0; index < candidates.size(); ++index) {
    const double drop = drop_of(report, candidates[index]);
    const double cost = goal_cost(report, candidates[index]);
    if (std::isnan(drop) || std::isnan(cost) || is_over_limit(report, candidates[index])) continue;
    points.emplace_back(drop, cost, index);
  }
  std::ranges::sort(points);
  std::vector<size_t> front;
  double least = INFINITY;
  for (const auto& [drop, cost, index] : points) {
    if (cost < least) front.push_back(index);
    least = std::min(least, cost);
  }
  return front;
}

}  // namespace burnish
