#include "burnish/base/file.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>

namespace burnish {
namespace {

TEST(ScratchFolders, AreRemovedOnlyByTheProcessThatMadeThem) {
  auto scratch = std::make_unique<ScratchFolder>();
  const fs::path folder = scratch->path();
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    scratch.reset();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_TRUE(fs::exists(folder));
  scratch.reset();
  EXPECT_FALSE(fs::exists(folder));
}

}  // namespace
}  // namespace burnish
