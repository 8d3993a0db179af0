#include "burnish/package/compare_searches.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "burnish/runtime/json.h"

namespace burnish {
namespace {

// Null if the report lacks it, as those of earlier versions may.
Json field_at(const Json& report, const std::string& pointer) {
  const Json::json_pointer place(pointer);
  return report.contains(place) ? report.at(place) : Json();
}

double figure_at(const Json& report, const std::string& pointer, double absent) {
  const Json value = field_at(report, pointer);
  return value.is_number() ? value.get<double>() : absent;
}

bool has_words(const Json& text, std::initializer_list<std::string_view> phrases) {
  return text.is_string() && std::ranges::any_of(phrases, [&](std::string_view phrase) {
           return text.get_ref<const std::string&>().find(phrase) != std::string::npos;
         });
}

// The row that the saved package runs first. A framework's runner may have won, but is not saved.
Json saved_winner(const Json& report) {
  return field_at(report, "/candidates/" + field_at(report, "/shipped/0").dump());
}

double merit_of(const Json& report) {
  const Json winner = saved_winner(report);
  if (field_at(report, "/goal") == "size") return -figure_at(winner, "/bytes", 0);
  return figure_at(winner, "/speedup/value", 1);
}

bool agree_on(const Json& a, const Json& b, std::initializer_list<const char*> pointers) {
  return std::ranges::all_of(
      pointers, [&](const char* pointer) { return field_at(a, pointer) == field_at(b, pointer); });
}

bool is_lossy(const Json& report) { return field_at(saved_winner(report), "/lossless") == false; }

// Whether the two merits measure one thing.
bool ran_same_race(const Json& a, const Json& b) {
  return agree_on(a, b,
                  {"/goal", "/hardware", "/latency_limit/milliseconds",
                   "/candidates/0/settings/threads"}) &&
         (field_at(a, "/goal") == "throughput" || agree_on(a, b, {"/samples/batch"}));
}

bool meets_gate_of(const Json& older, const Json& newer) {
  const auto is_within = [&](const char* limit) {
    return figure_at(older, limit, 0) <= figure_at(newer, limit, 0);
  };
  if (!is_lossy(older)) return is_within("/gate/atol") && is_within("/gate/rtol");
  return is_within("/gate/max_drop") && agree_on(older, newer, {"/gate/metric"});
}

bool was_broken_off(const Json& report) {
  return !field_at(report, "/ended_early").is_null() || !field_at(report, "/failure").is_null();
}

// A search that ran to its end has a row for each runtime that might have won.
bool allows_runtime(const Json& report, const Json& runtime) {
  if (was_broken_off(report)) return true;
  return std::ranges::any_of(field_at(report, "/candidates"),
                             [&](const Json& row) { return field_at(row, "/runtime") == runtime; });
}

// What the newer search did not get to is empty. The split is left out, as it depends on the clock.
bool had_same_samples(const Json& older, const Json& newer) {
  const auto agrees = [&](const char* pointer) {
    return field_at(newer, pointer).empty() || agree_on(older, newer, {pointer});
  };
  return std::ranges::all_of(std::array{"/samples/count", "/samples/copies", "/samples/random",
                                        "/samples/labelled", "/samples/seed"},
                             agrees) &&
         (field_at(newer, "/goal") == "throughput" || agrees("/samples/shapes"));
}

bool has_rejected(const Json& report, const Json& version) {
  return std::ranges::any_of(field_at(report, "/candidates"), [&](const Json& row) {
    return field_at(row, "/outcome") == "rejected" && field_at(row, "/held_out") == true &&
           (agree_on(row, version, {"/name"}) ||
            (field_at(row, "/hash").is_string() && agree_on(row, version, {"/hash"})));
  });
}

// A row without `changes_structure` passed a gate that did not price pruning by the labels.
bool loss_is_still_verified(const Json& older, const Json& newer) {
  const Json winner = saved_winner(older);
  return winner.contains("changes_structure") && had_same_samples(older, newer) &&
         !has_rejected(newer, winner);
}

}  // namespace

bool was_cut_short(const std::string& text) {
  const Json report = Json::parse(text);
  const auto lost_its_worker = [](const Json& row) {
    return has_words(field_at(row, "/reason"), {" crashed (", " hung: ", " ran out of memory"});
  };
  return was_broken_off(report) || !field_at(report, "/skipped").empty() ||
         std::ranges::any_of(field_at(report, "/candidates"), lost_its_worker);
}

bool falls_short_of(const std::string& newer_text, const std::string& older_text) {
  if (newer_text == older_text || !was_cut_short(newer_text)) return false;
  const Json newer = Json::parse(newer_text);
  const Json older = Json::parse(older_text);
  // A lossy winner has beaten the lossless ones in one race, which says more than two races do.
  if (!ran_same_race(newer, older) || (is_lossy(older) && !is_lossy(newer))) return true;
  if (!agree_on(saved_winner(newer), saved_winner(older),
                {"/name", "/hash", "/runtime", "/settings"}))
    return merit_of(newer) <= merit_of(older);
  // The same winner, but perhaps without the variants for other shapes and runtimes.
  return field_at(newer, "/shipped").size() < field_at(older, "/shipped").size();
}

bool may_stand_in(const std::string& older_text, const std::string& newer_text,
                  bool same_side_files) {
  const Json newer = Json::parse(newer_text);
  const Json older = Json::parse(older_text);
  if (field_at(newer, "/ended_early") == "interrupted") return true;
  return same_side_files && ran_same_race(newer, older) && meets_gate_of(older, newer) &&
         (!is_lossy(older) || loss_is_still_verified(older, newer)) &&
         allows_runtime(newer, field_at(saved_winner(older), "/runtime"));
}

}  // namespace burnish
