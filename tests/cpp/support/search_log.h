#pragma once

// A search's log has a line of JSON for each decision: the facts, and the step that was taken.

#include <nlohmann/json.hpp>

#include "burnish/search/policy/facts.h"

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

}  // namespace nlohmann

namespace burnish {

struct LoggedDecision {
  std::optional<Step> step;
  Facts facts;
};

// NOLINTBEGIN
NLOHMANN_JSON_SERIALIZE_ENUM(Action, {{Action::attempt, "attempt"},
                                      {Action::appraise, "appraise"},
                                      {Action::fix_shapes, "fix_shapes"},
                                      {Action::halve_threads, "halve_threads"},
                                      {Action::change_layout, "change_layout"},
                                      {Action::remedy, "remedy"},
                                      {Action::spare_layers, "spare_layers"},
                                      {Action::find_reductions, "find_reductions"},
                                      {Action::measure, "measure"},
                                      {Action::reduce, "reduce"},
                                      {Action::challenge, "challenge"},
                                      {Action::keep_beside, "keep_beside"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, action, subject, part)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schedule, time_limit, source_call, model_bytes,
                                   calibration_calls, held_out_calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kind, runtime, lossless, usual_gain, side_bar)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timed, id, kind, merit, noise, call_seconds, threads, verified,
                                   may_challenge, margin, structure_margin)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Proposal, step, kind, gain, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Facts, elapsed, seconds_left, schedule, gate_is_open, winner,
                                   winner_may_stay, candidates, proposals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoggedDecision, step, facts)
// NOLINTEND

}  // namespace burnish
