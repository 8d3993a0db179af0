#include "burnish/package/build.h"

#include <gmock/gmock.h>

#include "burnish/backends/backends.h"
#include "burnish/base/hash.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Build : testing::Test {
  // Both variants become this model, on ONNX Runtime.
  void use_model(const std::string& text, const OnnxWriteOptions& write_options = {}) {
    const auto files = write_onnx(parse_text(text), scratch.path() / "other.onnx", write_options);
    for (Candidate& candidate : result.candidates) {
      candidate.files = files;
      candidate.runtime = "onnxruntime";
    }
  }

  std::vector<Variant> build() {
    build_package(result, path, options);
    return read_package(path).manifest.components.at(0).variants;
  }

  ScratchFolder scratch;
  Result result = small_result(scratch.path());
  fs::path path = scratch.path() / "package";
  BuildOptions options{.runtime = [](const std::string& name) { return make_runtime(name); }};
};

constexpr const char* kWideModel = R"(
  x = input f32[batch,8]
  w = random f32[8,4096]
  y = MatMul(x, w)
  output y f32[batch,4096]
)";

TEST_F(Build, StoresEqualFilesOnceAsPlainFiles) {
  const fs::path link = scratch.path() / "link.onnx";
  fs::create_symlink(result.candidates[0].files[0], link);
  result.candidates[1].files = {link};
  const auto variants = build();
  EXPECT_EQ(variants[0].files, variants[1].files);
  EXPECT_THAT(entries_of(path / "files"), testing::ElementsAre(hash_file(link) + ".onnx"));
  EXPECT_FALSE(fs::is_symlink(path / variants[0].files[0]));
  EXPECT_EQ(fs::hard_link_count(path / variants[0].files[0]), 1);
}

TEST_F(Build, NamesExternalDataByItsHash) {
  use_model(kWideModel, {.inline_limit = 0});
  options.inline_limit = 0;
  const Variant variant = build()[0];
  ASSERT_EQ(variant.files.size(), 2);
  EXPECT_EQ(variant.files[1], "files/" + hash_file(path / variant.files[1]) + ".data");
  EXPECT_EQ(entries_of(path).size(), 3);
  EXPECT_EQ(read_onnx(path / variant.files[0]).graph.constants,
            parse_text(kWideModel).graph.constants);
  EXPECT_TRUE(variant.probe) << "the runtime did not run the stored model";
}

TEST_F(Build, MovesSmallExternalDataIntoTheModel) {
  use_model(kWideModel, {.inline_limit = 0});
  ASSERT_EQ(result.candidates[0].files.size(), 2);
  const Variant variant = build()[0];
  ASSERT_EQ(variant.files.size(), 1);
  EXPECT_EQ(read_onnx(path / variant.files[0]).graph.constants,
            parse_text(kWideModel).graph.constants);
}

TEST_F(Build, RecordsAProbeForAllButTheLastAndNoPath) {
  const auto variants = build();
  ASSERT_TRUE(variants[0].probe);
  EXPECT_EQ(variants[0].probe->outputs.at(0).tolerance, 0.001);
  EXPECT_FALSE(variants[1].probe);
  EXPECT_EQ(variants[0].evidence.at("outcome"), "winner");
  EXPECT_THAT(read_file(path / kManifestName), Not(HasSubstr(scratch.path().string())));
}

TEST_F(Build, NotesAModelThatRefusesSyntheticInput) {
  use_model(R"(
    x = input f32[batch,8]
    table = random f32[4]
    far = const f32[] 1000
    scaled = Mul(x, far)
    index = Cast(scaled) to=7
    y = Gather(table, index)
    output y f32[batch,8]
  )");
  EXPECT_FALSE(build()[0].probe);
  EXPECT_THAT(read_package(path).manifest.machines.at(0).report.notes,
              testing::ElementsAre(HasSubstr("no answer to synthetic input")));
}

}  // namespace
}  // namespace burnish
