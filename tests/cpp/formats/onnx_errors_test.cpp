#include "burnish/base/random.h"

#include "burnish/base/error.h"
#include "tests/cpp/formats/onnx_bytes.h"
#include "tests/cpp/support/errors.h"

namespace burnish::onnx_fields {
namespace {

using namespace std::string_literals;
using OnnxErrors = OnnxFiles;

constexpr const char* kPointer = "version https://git-lfs.example/spec/v1\noid sha256:ab\nsize 9\n";

std::string weight_model(const Shape& shape, const std::string& data) {
  return model(initializer(tensor("fc.weight", DType::f32, shape, data)));
}

std::string branching_model() {
  const std::string body =
      node("Neg", "w", "t", attribute("axes", block(8, "\x01\x02"))) + output("t");
  return model(node("If", "x", "y", attribute("then_branch", block(6, body))) +
               initializer(tensor("w", DType::i64, {2}, number(7, 1) + number(7, 2))) + input("x") +
               output("y"));
}

TEST_F(OnnxErrors, NamesWhatTheFileIsInstead) {
  EXPECT_THAT(reading(""), throws<InputError>("model.onnx is empty"));
  EXPECT_THAT(reading(kPointer), throws<InputError>("Git LFS pointer", "git lfs pull"));
  EXPECT_THAT(reading("\n<!DOCTYPE html><html>"), throws<InputError>("HTML page", "raw file"));
  EXPECT_THAT(reading("PK\x03\x04...."),
              throws<InputError>("PyTorch checkpoint", "torch.onnx.export"));
  EXPECT_THAT(reading("\x80\x02\x8a\x0a"), throws<InputError>("pickle"));
  EXPECT_THAT(reading("\x08\0\0\0\0\0\0\0{}      "s), throws<InputError>("safetensors"));
  EXPECT_THAT(reading("some notes\n"), throws<InputError>("model.onnx is not an ONNX model"));
}

TEST_F(OnnxErrors, EveryCutIsCalledTruncated) {
  const std::string whole = branching_model();
  read(whole);
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(
        reading(whole.substr(0, size)),
        throws<InputError>("model.onnx", "truncated", "\nCopy or download that file again."));
  }
  EXPECT_THAT(reading(number(1, 8)), throws<InputError>("no graph"));
  EXPECT_THAT(reading(number(1, 8) + block(7, "")), throws<InputError>("no opset"));
}

TEST_F(OnnxErrors, DamagedBytesAreRefusedOrStillWritable) {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = branching_model();
    const size_t place = random.below(bytes.size());
    bytes[place] = static_cast<char>(random.next());
    Model damaged;
    try {
      damaged = read(bytes);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("model.onnx"));
      continue;
    }
    EXPECT_EQ(read(written(damaged)).graph.nodes.size(), damaged.graph.nodes.size());
  }
}

TEST_F(OnnxErrors, DataMustFillItsShape) {
  EXPECT_THAT(reading(weight_model({2, 3}, block(9, "1234"))),
              throws<InputError>(
                  "model.onnx: tensor 'fc.weight' of type f32[2,3] needs 24 bytes, but has 4."));
  EXPECT_THAT(reading(weight_model({int64_t{1} << 40}, real(4, 1))),
              throws<InputError>("but has 4."));
  EXPECT_THAT(reading(weight_model({INT64_MAX, 2}, "")), throws<InputError>("too large"));
  EXPECT_THAT(reading(weight_model({-1}, "")), throws<InputError>("negative size"));
  EXPECT_THAT(reading(weight_model({1}, external("d") + entry(13, "length", "8"))),
              throws<InputError>("needs 4 bytes, but has 8."));
  EXPECT_THAT(reading(weight_model({1}, external("d", "-4"))),
              throws<InputError>("'-4' as its offset"));
}

TEST_F(OnnxErrors, WeightsFileIsMissingShortOrAPointer) {
  const std::string bytes = weight_model({1024}, external("model.data", "1024"));
  EXPECT_THAT(reading(bytes),
              throws<InputError>("'model.data', which is missing", "Copy or download"));
  put("model.data", std::string(2048, '\0'));
  EXPECT_THAT(
      reading(bytes),
      throws<InputError>("model.onnx: tensor 'fc.weight' needs 4096 bytes at offset 1024, but "
                         "'model.data' has only 2048 bytes.\nCopy or download that file again."));
  put("model.data", kPointer);
  EXPECT_THAT(reading(weight_model({1}, external("model.data"))),
              throws<InputError>("'model.data' is a Git LFS pointer"));
}

TEST_F(OnnxErrors, WeightsStayInTheModelsFolder) {
  const fs::path outside = put("inner2/other", "1234");
  put("inner/sub/own", "1234");
  fs::create_symlink(outside, at("inner/link"));
  fs::create_directory_symlink(outside.parent_path(), at("inner/door"));
  const auto reading_from = [&](const std::string& location) {
    return [=, this] { read_onnx(put("inner/m.onnx", weight_model({1}, external(location)))); };
  };
  for (const std::string& location :
       {"../inner2/other"s, "sub/../../inner2/other"s, outside.string(), "link"s, "door/other"s}) {
    EXPECT_THAT(reading_from(location), throws<InputError>("leads out of the model's folder"));
  }
  EXPECT_NO_THROW(reading_from("./sub/own")());
}

TEST_F(OnnxErrors, HubCacheLinksAreFollowedButNotOutOfTheCache) {
  put("hub/repo/blobs/model", weight_model({1}, external("m.data")));
  const fs::path snapshot = at("hub/repo/snapshots/main");
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/model", snapshot / "m.onnx");
  fs::create_symlink("../../blobs/data", snapshot / "m.data");
  const auto weight = [&] {
    return std::string(read_onnx(snapshot / "m.onnx").graph.constants.at("fc.weight").bytes());
  };
  const fs::path blob = put("hub/repo/blobs/data", "own ");
  EXPECT_EQ(weight(), "own ");

  fs::remove(blob);
  fs::create_symlink(put("hub/blobs/ab/abcd", "wide"), blob);
  EXPECT_EQ(weight(), "wide");

  fs::remove(blob);
  fs::create_symlink(put("hub/other", "1234"), blob);
  EXPECT_THAT(weight, throws<InputError>("leads out of the model's folder"));
}

TEST_F(OnnxErrors, OpaqueBytesMayNotHideExternalData) {
  const std::string weight = tensor("w", DType::f32, {1}, external("d"));
  const std::string function = block(1, "F") + block(7, attribute("value", block(5, weight)));
  EXPECT_THAT(reading(model("", block(25, function))),
              throws<Unsupported>("model.onnx: the function 'F'", "external file"));
  EXPECT_THAT(reading(model(block(15, block(1, weight)))),
              throws<Unsupported>("sparse initializer 'w'"));
  EXPECT_THAT(reading(model(node("Op", "", "y", attribute("list", block(10, weight))))),
              throws<Unsupported>("attribute 'list'"));
  EXPECT_THAT(reading(model("", block(20, block(1, initializer(weight))))),
              throws<Unsupported>("training"));
}

TEST_F(OnnxErrors, NestingIsLimitedInOpaqueAttributesToo) {
  for (uint64_t field : {6, 11}) {
    std::string graph;
    const auto nest = [&] { graph = node("Op", "", "", attribute("body", block(field, graph))); };
    for (int depth = 0; depth < 32; ++depth) nest();
    read(model(graph));
    nest();
    EXPECT_THAT(reading(model(graph)), throws<InputError>("nested more than 32 deep"));
  }
}

TEST_F(OnnxErrors, GraphMustBeWellFormed) {
  EXPECT_THAT(reading(model(node("Abs", "a", "y") + node("Neg", "b", "a") + node("Neg", "a", "b"))),
              throws<InputError>("cycle: the Neg node"));
  EXPECT_THAT(
      reading(model(node("Abs", "ghost", "y"))),
      throws<InputError>("the Abs node that makes 'y' reads 'ghost', which nothing defines"));
  EXPECT_THAT(reading(model(node("If", "", "y", attribute("g", block(6, output("ghost")))))),
              throws<InputError>("'ghost', which nothing defines"));
  EXPECT_THAT(reading(model(output("y"))), throws<InputError>("returns 'y'"));
  EXPECT_THAT(reading(model(node("Abs", "x", "x") + input("x"))),
              throws<InputError>("'x' is defined twice"));
}

}  // namespace
}  // namespace burnish::onnx_fields
