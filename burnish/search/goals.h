#pragma once

#include <array>
#include <string_view>

namespace burnish {

// What the user wants the most of.
struct Goal {
  std::string_view name;
  // Candidates are ranked by their bytes, and a layer is worth its weights. Else both go by time.
  bool by_size = false;
  // The search chooses the batch size and the streams, within a latency limit if there is one.
  bool tunes_load = false;
  std::string_view better;  // of a candidate that ranks higher
  std::string_view cost;    // the quantity that it makes small

  // Only then do fewer threads, or the best version on another runtime, matter.
  constexpr bool by_call() const { return !by_size && !tunes_load; }
  constexpr bool operator==(const Goal& other) const { return name == other.name; }
};

// The first is the default.
inline constexpr auto kGoals = std::to_array<Goal>({
    {.name = "latency", .better = "faster", .cost = "Time of a call"},
    {.name = "throughput", .tunes_load = true, .better = "faster", .cost = "Time for each sample"},
    {.name = "size", .by_size = true, .better = "smaller", .cost = "Size"},
});

// Throws InputError if there is none of that name.
const Goal& goal_named(std::string_view name);

}  // namespace burnish
