// A profile for the terminal.

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/report/figures.h"
#include "burnish/report/phases.h"
#include "burnish/report/printable.h"
#include "burnish/report/profile.h"
#include "burnish/report/table.h"

namespace burnish {
namespace {

constexpr size_t kProfileNameWidth = 40;

std::string short_name(const std::string& name) {
  return ending(untagged(name), kProfileNameWidth);
}

Cells row_of(const LayerProfile& layer, const ModelProfile& profile) {
  Cells row = {
      (layer.op.empty() ? "all " : "") + short_name(layer.name), layer.op, "", "", "", "", "",
      layer.seconds ? layer.kernel : "within another kernel"};
  if (layer.seconds) {
    row[2] = duration_text(*layer.seconds);
    row[3] = share_text(*layer.seconds / profile.seconds);
  }
  if (layer.op.empty()) return row;
  row[4] = quantity_text(layer.multiplications);
  row[5] = strf("{}x{}", layer.left_bits, layer.right_bits);
  const auto ceiling = profile.ceilings.find(layer.arithmetic);
  if (ceiling != profile.ceilings.end() && layer.seconds > 0) {
    row[6] =
        strf("{:.0f}%", 100 * layer.multiplications / layer.seconds.value_or(1) / ceiling->second);
  }
  return row;
}

std::string layer_table(const ModelProfile& profile, size_t most_rows) {
  std::vector<LayerProfile> layers = profile.layers;
  std::ranges::stable_sort(layers, std::greater(), &LayerProfile::seconds);
  std::vector<Cells> rows = {
      {"layer", "operator", "time", "share", "multiplications", "bits", "of ceiling", "kernel"}};
  double rest = 0;
  for (const LayerProfile& layer : layers) {
    if (rows.size() <= most_rows) {
      rows.push_back(row_of(layer, profile));
    } else {
      rest += layer.seconds.value_or(0);
    }
  }
  if (layers.size() > most_rows) {
    rows.push_back({strf("{} more", layers.size() - most_rows), "", duration_text(rest),
                    share_text(rest / profile.seconds)});
  }
  return aligned(rows, "llrrrrrl", "  ");
}

std::string conclusion(const ModelProfile& profile) {
  double products = 0;
  for (const LayerProfile& layer : profile.layers) {
    if (!layer.op.empty()) products += layer.seconds.value_or(0);
  }
  std::string text = strf("A call takes {}: {} in {} multiplications, and {} in the rest.\n",
                          duration_text(profile.seconds), duration_text(products),
                          quantity_text(profile.multiplications()),
                          duration_text(std::max(0.0, profile.seconds - products)));
  const auto floor = profile.ceiling_seconds();
  if (!floor) return text;
  std::vector<std::string> rates;
  for (const auto& [arithmetic, rate] : profile.ceilings) {
    rates.push_back(strf("{} a second in {}", quantity_text(rate), arithmetic));
  }
  text += strf("This machine's ceiling is {}, at which they would take {}.\n", join(rates, " and "),
               duration_text(*floor));
  if (*floor >= profile.seconds) return text + "Only fewer or narrower multiplications can gain.\n";
  return text + strf(
                    "Better kernels could gain at most {}x; more takes fewer or narrower "
                    "multiplications.\n",
                    three_digits(profile.seconds / *floor));
}

}  // namespace

std::string profile_text(const ProfileRun& run, size_t most_rows) {
  std::vector<std::string> shapes;
  for (const auto& [name, shape] : run.shapes) shapes.push_back(name + " " + to_string(shape));
  std::string text =
      printable(strf("{}{} on {}", run.source, run.variant.empty() ? "" : ": " + run.variant + ",",
                     run.hardware.processor));
  text += "\n" + printable(strf("{} {}, {}, {}; {}", run.runtime, run.runtime_version,
                                run.settings.precision, counted(run.settings.threads, "thread"),
                                join(shapes)));
  text += strf("\n\n{}\n{}", layer_table(run.profile, most_rows), phases_text(run.phases, "  "));
  std::vector<std::string> notes = run.notes;
  if (!run.profile.uncounted.empty()) {
    notes.push_back(
        strf("The multiplications of these are not counted: {}.", join(run.profile.uncounted)));
  }
  for (const std::string& note : notes) text += strf("Note: {}\n", printable(note));
  return text + (notes.empty() ? "" : "\n") + conclusion(run.profile);
}

}  // namespace burnish
