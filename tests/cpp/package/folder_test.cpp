#include "burnish/package/folder.h"

#include <thread>

#include "burnish/base/error.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

using testing::ElementsAre;

struct Folder : testing::Test {
  Folder() { save_package(stored, path); }

  auto reading() const {
    return [this] { read_package(path); };
  }
  auto saving_to(const fs::path& target) const {
    return [this, target] { save_package(stored, target); };
  }

  PackageFolder stored = read_package(format_1_package());
  std::string model = stored.manifest.components[0].variants[0].files[0];
  ScratchFolder scratch;
  fs::path parent = scratch.path() / "parent";
  fs::path path = parent / "a.burnish";
  fs::path manifest = path / kManifestName;
};

TEST_F(Folder, CatchesAChangedByteInEveryFile) {
  for (const auto& entry : fs::recursive_directory_iterator(path)) {
    if (entry.is_directory()) continue;
    const std::string bytes = read_file(entry);
    for (size_t at = 0; at < bytes.size(); at += at < 120 ? 3 : 211) {
      std::string changed = bytes;
      changed[at] ^= 1;
      write_file(entry, changed);
      EXPECT_THROW(read_package(path), InputError) << entry.path() << " at " << at;
    }
    write_file(entry, bytes);
  }
  EXPECT_EQ(read_package(path).text, stored.text);
}

TEST_F(Folder, NamesTheDamage) {
  write_file(path / model, std::string(stored.manifest.files.at(model).bytes, 'x'));
  EXPECT_THAT(reading(), throws<InputError>(model, "does not match its hash", "Copy the package"));
  write_file(path / model, "cut");
  EXPECT_THAT(reading(), throws<InputError>(model, "has 3 bytes"));
  fs::remove(path / model);
  EXPECT_THAT(reading(), throws<InputError>(model, "is missing"));
  replace_in_file(manifest, "\"threads\": 1", "\"threads\": 2");
  EXPECT_THAT(reading(), throws<InputError>("manifest.json is damaged", "checksum"));
  fs::resize_file(manifest, 200);
  EXPECT_THAT(reading(), throws<InputError>("manifest.json is damaged", "parse error"));
  write_file(manifest, "[\"burnish package\"," + std::string(100'000, '['));
  EXPECT_THAT(reading(), throws<InputError>("nested too deeply"));
}

TEST_F(Folder, NamesTheDamageInAReport) {
  const auto with_report = [&](const Json& patch) {
    write_file(manifest, stored.text);
    edit_manifest(path, [&](Manifest& own) { own.machines[0].report.json.merge_patch(patch); });
    return reading();
  };
  EXPECT_THAT(with_report({{"gate", nullptr}}),
              throws<InputError>("manifest.json is damaged", "'gate'", "Copy the package"));
  EXPECT_THAT(with_report({{"winner", 7}}),
              throws<InputError>("manifest.json is damaged", "no candidate 7"));
  for (const double huge : {1e30, -1e30, 0x1p64}) {
    EXPECT_THAT(with_report({{"winner", huge}}),
                throws<InputError>("manifest.json is damaged", "is out of range"));
  }
  EXPECT_THAT(with_report({{"schema", 2}}), throws<Unsupported>("schema 2", "Upgrade Burnish"));
}

TEST_F(Folder, SaysWhatIsNotAPackage) {
  EXPECT_THAT([&] { read_package(parent / "none"); }, throws<InputError>("No such file"));
  EXPECT_THAT([&] { read_package(parent); }, throws<InputError>("it has no manifest.json"));
  EXPECT_THAT([&] { read_package(manifest); }, throws<InputError>("it is a file"));
  write_file(manifest, R"({"name": "a web application", "format": 1})");
  EXPECT_THAT(reading(), throws<InputError>("not a Burnish package", "another program's"));
}

TEST_F(Folder, AsksForAnUpgrade) {
  edit_manifest(path, [](Manifest& changed) { changed.features = {"teleportation"}; });
  EXPECT_THAT(reading(), throws<Unsupported>("needs 'teleportation'", "Upgrade Burnish"));
  write_file(manifest, R"({"kind": "burnish package", "format": 2})");
  EXPECT_THAT(reading(), throws<Unsupported>("format 2", "Upgrade Burnish"));
}

TEST_F(Folder, KeepsPathsInside) {
  const fs::path outside = parent / "outside.onnx";
  fs::copy_file(path / model, outside);
  for (const std::string& escape : {outside.string(), std::string("../outside.onnx"),
                                    std::string("files/../../outside.onnx")}) {
    edit_manifest(path, [&](Manifest& changed) { changed.files[escape] = changed.files[model]; });
    EXPECT_THAT(reading(), throws<InputError>(escape, "is not inside the package"));
    write_file(manifest, stored.text);
  }

  edit_manifest(path, [](Manifest& changed) { changed.components[0].side_files["a"] = "../a"; });
  EXPECT_THAT(reading(), throws<InputError>("'../a' has no hash"));
  write_file(manifest, stored.text);

  fs::remove(path / model);
  fs::create_symlink(outside, path / model);
  EXPECT_THAT(reading(), throws<InputError>(model, "a link that leaves the package"));
}

TEST_F(Folder, ReplacesAPackageEvenIfItIsDamaged) {
  const fs::path stale = path / "files" / (std::string(32, 'a') + ".onnx");
  write_file(stale, "an older model");
  fs::resize_file(manifest, 200);
  save_package(stored, path);
  EXPECT_EQ(read_package(path).text, stored.text);
  EXPECT_FALSE(fs::exists(stale));
  EXPECT_THAT(entries_of(parent), ElementsAre("a.burnish"));
}

TEST_F(Folder, SavesToEveryKindOfPath) {
  fs::create_directory(parent / "empty");
  fs::create_directory_symlink("a.burnish", parent / "link");
  fs::create_directory_symlink("later", parent / "dangling");
  for (const char* target : {"empty", "new/", "a.burnish/", "deep/er/b", "link/", "dangling/"}) {
    save_package(stored, parent / target);
    EXPECT_EQ(read_package(parent / target).text, stored.text) << target;
  }
  EXPECT_TRUE(fs::is_symlink(parent / "link"));
  EXPECT_TRUE(fs::is_symlink(parent / "dangling"));
  EXPECT_EQ(fs::status(parent / "new").permissions(), fs::status(parent / "deep").permissions());
}

TEST_F(Folder, LeavesTheUsersFilesAlone) {
  write_file(parent / "notes.txt", "mine");
  EXPECT_THAT(saving_to(parent), throws<InputError>("holds other files", "new or empty folder"));
  EXPECT_THAT(saving_to(parent / "notes.txt"), throws<InputError>("it is a file"));
  EXPECT_EQ(read_file(parent / "notes.txt"), "mine");

  write_file(path / "notes.txt", "mine");
  write_file(path / "files/mine.onnx", "mine");
  EXPECT_THAT(saving_to(path), throws<InputError>("also holds 'files/mine.onnx', 'notes.txt'"));
  EXPECT_EQ(read_file(path / "notes.txt"), "mine");
}

TEST_F(Folder, ChecksATargetWithoutMakingIt) {
  check_package_target(parent / "deep/b.burnish");
  EXPECT_THAT(entries_of(parent), ElementsAre("a.burnish"));
}

TEST_F(Folder, KeepsTheTargetWhenTheSourceHasChanged) {
  const PackageFolder source = read_package(path);
  save_package(source, parent / "b");
  write_file(path / model, "changed");
  EXPECT_THAT([&] { save_package(source, parent / "b"); },
              throws<InputError>(model, "has changed since it was loaded"));
  EXPECT_EQ(read_package(parent / "b").text, stored.text);
}

TEST_F(Folder, SurvivesSeveralWritersOfOneTarget) {
  {
    std::vector<std::jthread> writers;
    writers.reserve(4);
    for (int i = 0; i < 4; ++i) {
      writers.emplace_back([&] {
        for (int round = 0; round < 10; ++round)
          EXPECT_NO_THROW(save_package(stored, parent / "b"));
      });
    }
  }
  EXPECT_EQ(read_package(parent / "b").text, stored.text);
  EXPECT_THAT(entries_of(parent), ElementsAre("a.burnish", "b"));
}

}  // namespace
}  // namespace burnish
