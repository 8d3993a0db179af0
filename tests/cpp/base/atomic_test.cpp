#include "burnish/base/atomic.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "burnish/base/error.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

using testing::ElementsAre;

WriteFunction writing(const std::string& text) {
  return [text](const fs::path& path) { write_file(path, text); };
}

struct Atomic : testing::Test {
  ScratchFolder scratch;
  fs::path folder = scratch.path() / "out";
  fs::path file = folder / "a.npz";
};

TEST_F(Atomic, MakesParentsAndReplacesTheFile) {
  write_file_atomically(file, writing("old"));
  write_file_atomically(file, [&](const fs::path& path) {
    write_file(path, "new");
    EXPECT_EQ(path.extension(), ".npz");
    EXPECT_EQ(read_file(file), "old");
  });
  EXPECT_EQ(read_file(file), "new");
  EXPECT_THAT(entries_of(folder), ElementsAre("a.npz"));
}

TEST_F(Atomic, KeepsTheOldFileWhenWritingFails) {
  write_file_atomically(file, writing("old"));
  const auto fail = [](const fs::path& path) {
    write_file(path, "half");
    throw RuntimeFailure("disk full");
  };
  EXPECT_THAT([&] { write_file_atomically(file, fail); }, throws<RuntimeFailure>("disk full"));
  EXPECT_EQ(read_file(file), "old");
  EXPECT_THAT(entries_of(folder), ElementsAre("a.npz"));
}

TEST_F(Atomic, ClearsWhatADeadWriterLeft) {
  write_file_atomically(file, writing("old"));
  const auto die = [](const fs::path& path) {
    write_file(path, "half");
    std::_Exit(7);
  };
  EXPECT_EXIT(write_file_atomically(file, die), testing::ExitedWithCode(7), "");
  EXPECT_EQ(read_file(file), "old");
  ASSERT_EQ(entries_of(folder).size(), 2);

  write_file_atomically(folder / "b.npz", writing("other"));
  EXPECT_THAT(entries_of(folder), ElementsAre("a.npz", "b.npz"));
}

TEST_F(Atomic, LeavesALiveWriterAlone) {
  write_file_atomically(file, [&](const fs::path& path) {
    write_file(path, "outer");
    write_file_atomically(file, writing("inner"));
  });
  EXPECT_EQ(read_file(file), "outer");
}

TEST_F(Atomic, WritesThroughALinkWhoseTargetIsNotThereYet) {
  const fs::path link = scratch.path() / "link";
  fs::create_symlink("out/a.npz", link);
  write_file_atomically(link, writing("new"));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(read_file(file), "new");
}

TEST_F(Atomic, RefusesWhatCannotBecomeAFile) {
  write_file_atomically(file, writing("old"));
  const fs::path pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  fs::create_symlink("loop", folder / "loop");

  EXPECT_THAT([&] { check_file_target(folder); }, throws<InputError>("names a folder"));
  EXPECT_THAT([&] { check_file_target(folder / "new/"); }, throws<InputError>("names a folder"));
  EXPECT_THAT([&] { check_file_target(pipe); }, throws<InputError>("not a regular file"));
  EXPECT_THAT([&] { check_file_target(file / "b"); }, throws<InputError>("a.npz is not a folder"));
  EXPECT_THAT([&] { check_file_target(folder / "loop"); }, throws<InputError>("symbolic links"));
  EXPECT_THAT([&] { check_file_target(""); }, throws<InputError>("is empty"));
}

TEST_F(Atomic, RefusesAFolderWithoutPermission) {
  if (geteuid() == 0) GTEST_SKIP() << "permissions do not bind root";
  fs::create_directory(folder);
  fs::permissions(folder, fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_THAT([&] { check_folder_target(folder / "a/b"); },
              throws<InputError>("nothing can be created in", "Permission denied"));
}

TEST_F(Atomic, RefusesToReplaceTheCurrentFolder) {
  EXPECT_THAT([] { check_folder_target("."); },
              throws<InputError>("the current folder", "./model.burnish"));
}

TEST_F(Atomic, ReplacesAFolderOnlyIfTheLastCheckAgrees) {
  write_file_atomically(file, writing("old"));
  const auto write = [](const fs::path& path) {
    fs::create_directory(path);
    write_file(path / "b", "new");
  };
  EXPECT_THAT([&] { write_folder_atomically(folder, write, [] { throw InputError("changed"); }); },
              throws<InputError>("changed"));
  EXPECT_THAT(entries_of(folder), ElementsAre("a.npz"));

  write_folder_atomically(folder, write, [] {});
  EXPECT_THAT(entries_of(folder), ElementsAre("b"));
}

}  // namespace
}  // namespace burnish
