// The winner's main figures, and the machine.

#include "burnish/base/format.h"
#include "burnish/report/figures.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"

namespace burnish::page {
namespace {

Json tile(const std::string& name, const std::string& value, const std::string& detail) {
  return {{"name", name}, {"value", value}, {"detail", detail}};
}

Json drop_tile(const Report& report) {
  const auto drop = evidence_of(report.candidates[report.winner]).drop;
  if (!drop) return tile("Drop", cells_of(report, report.winner).drop, "within the tolerances");
  std::string detail = strf("at most {}%", points_text(drop->high));
  if (report.max_drop) detail += strf(", budget {:g}%", 100 * *report.max_drop);
  return tile(strf("Drop ({})", report.metric), points_text(drop->value) + "%", detail);
}

std::string values_text(const std::vector<ValueInfo>& infos) {
  std::vector<std::string> parts;
  for (const ValueInfo& info : infos) parts.push_back(info.name + " " + describe(info));
  return join(parts);
}

}  // namespace

// None if the original stays: there is nothing to compare it with.
Json tiles_of(const Report& report) {
  Json tiles = Json::array();
  const Candidate& winner = report.candidates[report.winner];
  if (report.winner == 0 || !winner.speedup) return tiles;
  const CandidateCells before = cells_of(report, 0);
  const CandidateCells after = cells_of(report, report.winner);
  const auto& [speedup, low, high] = *winner.speedup;
  tiles.push_back(tile("Speed-up", three_digits(speedup) + "x",
                       strf("between {} and {}", three_digits(low), three_digits(high))));
  if (winner.first_token_seconds) {
    tiles.push_back(tile("Tokens a second", after.rate, "was " + before.rate));
    tiles.push_back(
        tile("First token", duration_text(*winner.first_token_seconds),
             "was " + cell_text(report.candidates[0].first_token_seconds, duration_text)));
  } else if (report.goal.tunes_load) {
    tiles.push_back(tile("Samples a second", after.rate,
                         strf("batch {}, {}; was {}", winner.settings.batch,
                              counted(winner.settings.streams, "caller"), before.rate)));
  }
  tiles.push_back(tile("Time of a call", after.time, "was " + before.time));
  tiles.push_back(drop_tile(report));
  if (after.size != "-") {
    tiles.insert(report.goal.by_size ? tiles.begin() : tiles.end(),
                 tile("Size", after.size, before.size == "-" ? "" : "was " + before.size));
  }
  return tiles;
}

Json machine_section(const Report& report) {
  const Hardware& hardware = report.hardware;
  std::vector<std::string> versions;
  for (const auto& [name, version] : report.runtime_versions)
    versions.push_back(name + " " + version);
  const Facts facts = {{"Processor", strf("{} ({}, {})", hardware.processor, hardware.architecture,
                                          counted(hardware.cores, "core"))},
                       {"Features", join(hardware.features)},
                       {"Runtimes", join(versions)},
                       {"Burnish", report.version},
                       {"Inputs", values_text(report.inputs)},
                       {"Outputs", values_text(report.outputs)},
                       {"Seed", std::to_string(report.seed)},
                       {"Elapsed", duration_text(report.elapsed)}};
  return section("machine", "Hardware and versions", {facts_block(facts)});
}

}  // namespace burnish::page
