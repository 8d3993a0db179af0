#include <gmock/gmock.h>

#include "burnish/api/package.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

fs::path stored_generator() {
  return fs::path(BURNISH_SOURCE_DIR) / "tests/packages/format-1-generation";
}

TEST(Generate, AStoredPackageContinuesPromptsOfAnyLengths) {
  const Package package = load_quietly(stored_generator(), {});
  const GenerateOptions beams{.max_new_tokens = 8, .num_beams = 2};
  const auto results = package.generate({{5, 9, 3, 7}, {2, 6}}, beams);
  EXPECT_EQ(results.at(0).tokens, (Tokens{20, 17, 4, 4, 1}));
  EXPECT_TRUE(results.at(0).ended);
  EXPECT_EQ(results.at(1).tokens, package.generate({{2, 6}}, beams).at(0).tokens);

  EXPECT_THAT([&] { package.generate({{5}, {}}); }, throws<InputError>("prompt 1", "at least one"));
  EXPECT_THAT([&] { package.generate({{24}}); }, throws<InputError>("24 words", "tokenizer"));
  const GenerateOptions endless{.max_new_tokens = 60, .eos_token_id = Tokens()};
  EXPECT_THAT([&] { package.generate({{5}}, endless); },
              throws<InputError>("49 tokens, and the model has 48 positions", "fewer new tokens"));
}

TEST(Generate, ALaterVariantTakesOverWhereTheFirstWasNotVerified) {
  const auto with_short_variant = [] {
    auto state = std::make_shared<Package::State>();
    state->folder = read_package(stored_generator());
    std::vector<Variant>& variants = state->folder.manifest.components.front().variants;
    variants.insert(variants.begin(), Variant(variants.front()));
    variants.front().settings.shape_ranges[kTokens] = {{1, 1}, {1, 4}, {8, 6}};
    return open_new_package(state, {});
  };
  const std::vector<Tokens> prompts = {{5, 9, 3, 7}, {2, 6}};
  GenerateOptions options{.max_new_tokens = 8, .num_beams = 3, .eos_token_id = Tokens()};
  const auto want = load_quietly(stored_generator(), {}).generate(prompts, options);
  const auto got = with_short_variant().generate(prompts, options);
  for (size_t i = 0; i < prompts.size(); ++i) EXPECT_EQ(got.at(i).tokens, want.at(i).tokens);

  const Package only_short = with_short_variant();
  only_short.state().variants.back().skipped = "it is broken";
  EXPECT_THAT([&] { only_short.generate(prompts, options); },
              throws<Unsupported>("i64[6,7]", "these shapes"));
  options.max_new_tokens = 3;
  EXPECT_EQ(only_short.generate(prompts, options).at(0).tokens.size(), 3);
}

}  // namespace
}  // namespace burnish
