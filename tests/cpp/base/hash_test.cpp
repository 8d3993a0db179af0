#include "burnish/base/hash.h"

#include <gtest/gtest.h>

#include "burnish/base/file.h"

namespace burnish {
namespace {

// The expected digits are those of `xxhsum -H2`.
TEST(Hash, IsXxh128) {
  EXPECT_EQ(hash_bytes(""), "99aa06d3014798d86001c324468d497f");
  EXPECT_EQ(hash_bytes("burnish"), "c4cd63e64164527b321cfd88d08ef545");
}

TEST(Hash, ReadsAndCopiesAFileOfSeveralBlocks) {
  const ScratchFolder scratch;
  const std::string bytes(2'500'000, 'a');
  const std::string expected = "c06e6201c02dbec454ae46d59e0a9970";
  write_file(scratch.path() / "a", bytes);
  EXPECT_EQ(hash_file(scratch.path() / "a"), expected);
  EXPECT_EQ(copy_and_hash(scratch.path() / "a", scratch.path() / "b"), expected);
  EXPECT_TRUE(read_file(scratch.path() / "b") == bytes);
}

}  // namespace
}  // namespace burnish
