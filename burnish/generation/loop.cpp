#include "burnish/generation/loop.h"

#include <random>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/generation/rows.h"
#include "burnish/generation/searches.h"

namespace burnish {
namespace {

uint64_t fresh_seed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

}  // namespace

void refuse_dead_end(const DecodingPlan& plan, const Branch& branch) {
  throw InputError(
      strf("the settings rule out every word for prompt {} after {}.\nSuppress fewer words, and "
           "none that is forced.",
           branch.prompt, counted(branch.tokens.size() - plan.prompt_length, "new token")));
}

std::unique_ptr<DecodingLoop> start_decoding(Decoder& decoder, TensorMap prompts,
                                             const GenerateOptions& options, LoopHooks hooks) {
  check_prompts(prompts);
  const auto length = static_cast<size_t>(prompts.at(growing_input(prompts)).shape()[1]);
  DecodingPlan plan = plan_decoding(options, length);
  const bool has_beams = plan.beams > 1;
  if (has_beams && options.on_tokens) {
    throw InputError(
        strf("num_beams is {}, and a beam search knows its tokens only at the end.\nStream with "
             "one beam.",
             plan.beams));
  }
  const uint64_t seed = plan.samples && !options.seed ? fresh_seed() : options.seed.value_or(0);
  Chooser chooser(decoder, std::move(prompts), std::move(plan), std::move(hooks), seed);
  return has_beams ? beam_search(std::move(chooser)) : single_paths(std::move(chooser));
}

std::vector<Continuation> finish_decoding(DecodingLoop& loop, const GenerateOptions& options) {
  for (bool goes_on = true; goes_on && !(options.stop_requested && options.stop_requested());) {
    goes_on = loop.step();
    if (options.on_tokens) options.on_tokens(loop.newest());
  }
  return loop.continuations();
}

}  // namespace burnish
