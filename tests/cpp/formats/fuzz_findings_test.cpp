// Inputs on which the fuzzer once made a parser fail.

#include <gtest/gtest.h>

#include <algorithm>

#include "burnish/base/file.h"
#include "tests/fuzz/targets.h"

namespace burnish {
namespace {

TEST(Findings, AreReadOrRefused) {
  const auto targets = fuzz_targets();
  size_t count = 0;
  for (const auto& entry : fs::directory_iterator(BURNISH_SOURCE_DIR "/tests/fuzz/findings")) {
    const std::string name = entry.path().extension().string().substr(1);
    const auto target = std::ranges::find(targets, name, &FuzzTarget::name);
    ASSERT_NE(target, targets.end()) << entry.path();
    EXPECT_NO_THROW(try_to_parse(*target, read_file(entry.path()))) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace burnish
