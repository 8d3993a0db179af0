#include "burnish/base/atomic.h"
#include "burnish/formats/onnx/replace.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

struct ReplaceOnnx : testing::Test {
  std::vector<fs::path> save(const std::string& origin = "") const {
    return replace_onnx(model, file, origin, /*inline_limit=*/0);
  }

  Model model = parse_text(R"(
    x = input f32[1,64]
    w = const f32[64,64] 1
    y = MatMul(x, w)
    output y
  )");
  ScratchFolder scratch;
  fs::path file = scratch.path() / "a.onnx";
  fs::path data = scratch.path() / "a.onnx.data";
};

TEST_F(ReplaceOnnx, LeavesAnotherFileWithTheNameOfItsWeights) {
  write_file(data, "mine");
  save();
  save();
  EXPECT_EQ(read_file(data), "mine");
  EXPECT_THAT(entries_of(scratch.path()),
              testing::ElementsAre("a.onnx", "a.onnx-2.data", "a.onnx.data"));
  EXPECT_EQ(weight_bytes(read_onnx(file).graph), weight_bytes(model.graph));
}

TEST_F(ReplaceOnnx, ReplacesItsOwnWeightsUnlessACopyNeedsThem) {
  EXPECT_EQ(save().back().filename(), data.filename());
  EXPECT_EQ(save().back().filename(), data.filename());
  fs::copy_file(file, scratch.path() / "backup.onnx");
  EXPECT_NE(save().back().filename(), data.filename());
}

TEST_F(ReplaceOnnx, ReplacesOnlyAFileOfItsOrigin) {
  save("1");
  save("1");
  EXPECT_THAT([&] { save("2"); }, throws<NameTaken>("a.onnx exists", "-o"));
  EXPECT_TRUE(has_origin(file, "1"));
}

}  // namespace
}  // namespace burnish
