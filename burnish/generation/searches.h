#pragma once

#include "burnish/generation/chooser.h"

namespace burnish {

// Greedy decoding and sampling, where each sequence goes its own way.
std::unique_ptr<DecodingLoop> single_paths(Chooser chooser);
std::unique_ptr<DecodingLoop> beam_search(Chooser chooser);

// Throws InputError: the rules leave this branch no word.
[[noreturn]] void refuse_dead_end(const DecodingPlan& plan, const Branch& branch);

}  // namespace burnish
