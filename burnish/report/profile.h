#pragma once

#include <string>

#include "burnish/cost/model_cost.h"
#include "burnish/report/report.h"

namespace burnish {

// The layers before and after, side by side. Nothing if they were not measured.
std::optional<ProfileComparison> compare_profiles(const Result& result);

// One model in one runtime, as `burnish profile` measured it.
struct ProfileRun {
  std::string source;
  std::string variant;  // of a package; empty for a model
  std::string runtime;
  std::string runtime_version;
  Settings settings;
  std::map<std::string, Shape> shapes;
  Hardware hardware;
  ModelProfile profile;
  std::vector<std::string> notes;
  std::vector<PhaseCost> phases;
};

// The keys are in docs/formats.md.
Json profile_json(const ProfileRun& run);
// The slowest `most_rows` layers, and what is left to gain.
std::string profile_text(const ProfileRun& run, size_t most_rows);

}  // namespace burnish
