#include "burnish/report/phases.h"

#include <nlohmann/json.hpp>

#include "burnish/report/figures.h"
#include "burnish/report/table.h"

namespace burnish {

Json phases_json(const std::vector<PhaseCost>& phases) {
  Json json = Json::array();
  for (const PhaseCost& phase : phases) {
    json.push_back({{"name", phase.name},
                    {"count", phase.count},
                    {"shapes", phase.shapes},
                    {"multiplications", phase.multiplications},
                    {"bytes_read", phase.bytes_read}});
    if (phase.seconds) json.back()["milliseconds"] = 1e3 * *phase.seconds;
  }
  return json;
}

std::string phases_text(const std::vector<PhaseCost>& phases, std::string_view indent) {
  if (phases.empty()) return "";
  std::vector<Cells> rows = {{"phase", "runs", "multiplications each", "reads"}};
  if (phases.front().seconds) rows.front().insert(rows.front().end(), {"takes", "reading at"});
  for (const PhaseCost& phase : phases) {
    Cells& row = rows.emplace_back(Cells{phase.name, std::to_string(phase.count),
                                         quantity_text(static_cast<double>(phase.multiplications)),
                                         size_text(phase.bytes_read)});
    const double seconds = phase.seconds.value_or(0);
    if (seconds <= 0) continue;
    row.push_back(duration_text(seconds));
    row.push_back(
        size_text(static_cast<uint64_t>(static_cast<double>(phase.bytes_read) / seconds)) + "/s");
  }
  return aligned(rows, "lrrrrr", indent) + "\n";
}

}  // namespace burnish
