#pragma once

#include <optional>

#include "burnish/search/recipe.h"

// The parts of a search whose source lives in a framework.

namespace burnish {

// Exporters note where each node came from, with the user's paths and lines of code.
void drop_annotations(Graph& graph);
// Into a new folder of the job's, from the cache if it is there. Such a one may be stale, and must
// be gated. Throws Unsupported with the reason.
Export write_export(const Job& job, const Exporter& exporter);
std::string export_key(const Exporter& exporter);
// "'traced': it has no such operator"
std::string export_fault(const Candidate& row);

// The first export that passes the gate. It becomes the winner, however slow it is, so that the
// ONNX candidates have one to beat and a lossless one to fall back on.
std::optional<Base> verified_export(Trials& trials);

// Races the framework's other runners against the winner: lossy ones only with a budget.
void race_runners(Trials& trials);

// Says what a saved package holds, if that is not the winner.
void note_what_is_saved(Result& result);

// Lets an export that misses the lossless tolerance by rounding compete under the budget.
bool accept_inexact_export(Trials& trials, const std::function<bool()>& gate_one);

}  // namespace burnish
