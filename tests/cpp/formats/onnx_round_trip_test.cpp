#include <gmock/gmock.h>
#include <unistd.h>

#include "burnish/backends/backends.h"
#include "burnish/ir/text.h"
#include "tests/cpp/formats/onnx_bytes.h"

namespace burnish::onnx_fields {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class OnnxRoundTrip : public OnnxFiles {
 protected:
  Model twice(const std::string& bytes) { return read(written(read(bytes))); }

  Tensor constant(DType dtype, const Shape& shape, const std::string& data) {
    return twice(model(initializer(tensor("w", dtype, shape, data)))).graph.constants.at("w");
  }
};

Tensor ramp(int64_t count, float first) {
  std::vector<float> values;
  for (int64_t i = 0; i < count; ++i) values.push_back(first + static_cast<float>(i));
  return Tensor::of<float>({count}, values);
}

// y = x + a + b + c, with two large initializers and a large Constant.
Model sum_model() {
  Model sum;
  sum.opsets[""] = 17;
  sum.graph.inputs = {{"x", DType::f32, fixed_dims({1})}};
  sum.graph.outputs = {{"y"}};
  sum.graph.constants = {{"a", ramp(300, 0)}, {"b", ramp(300, 10)}};
  sum.graph.nodes = {{"Constant", {}, {"c"}, {{"value", ramp(300, 100)}}},
                     {"Sum", {"x", "a", "b", "c"}, {"y"}}};
  return sum;
}

float last_sum(const fs::path& path) {
  const auto session = make_runtime("onnxruntime")->prepare(path, {});
  return session->run({{"x", ramp(1, 1000)}}).at("y").to_floats().back();
}

TEST_F(OnnxRoundTrip, ReadsEveryTypedDataField) {
  EXPECT_EQ(constant(DType::f32, {2}, block(4, raw<float>({1, -2}))),
            Tensor::of<float>({2}, {1, -2}));
  EXPECT_EQ(constant(DType::f32, {3}, real(4, 1) + block(4, raw<float>({2})) + real(4, 3)),
            ramp(3, 1));
  EXPECT_EQ(constant(DType::f64, {}, block(10, raw<double>({0.1}))), Tensor::scalar(0.1));
  EXPECT_EQ(constant(DType::i64, {2}, number(7, -5) + block(7, varint(300))),
            Tensor::of<int64_t>({2}, {-5, 300}));
  EXPECT_EQ(constant(DType::i8, {}, number(5, -3)), Tensor::scalar<int8_t>(-3));
  EXPECT_EQ(constant(DType::boolean, {}, number(5, 1)), Tensor::scalar(true));
  EXPECT_EQ(constant(DType::u32, {}, number(11, 4000000000)), Tensor::scalar(4000000000U));
  EXPECT_THAT(constant(DType::f16, {1}, number(5, 0xc000)).to_floats(), ElementsAre(-2));
  EXPECT_EQ(constant(DType::f8e5m2, {1}, number(5, 0xc0)).bytes(), "\xc0");
  EXPECT_EQ(constant(DType::i4, {3}, number(5, 0xf1) + number(5, 7)).bytes(), "\xf1\x07");
  EXPECT_EQ(constant(DType::c64, {1}, real(4, 1) + real(4, 2)).bytes(), raw<float>({1, 2}));
  EXPECT_THAT(constant(DType::string, {2}, block(6, "a\0b"s) + block(6, "")).strings(),
              ElementsAre("a\0b"s, ""));
  EXPECT_EQ(constant(DType::f32, {0, 3}, "").shape(), (Shape{0, 3}));
}

TEST_F(OnnxRoundTrip, InfersAttributeTypesAndKeepsEmptyLists) {
  const std::string attributes =
      attribute("f", real(2, 0.5)) + attribute("i", number(3, -1)) + attribute("s", block(4, "a")) +
      attribute("packed", block(8, "\x01\x02")) + attribute("fs", real(7, 1) + real(7, 2)) +
      attribute("zero", number(20, 2)) + attribute("no_floats", number(20, 6)) +
      attribute("no_ints", number(20, 7)) + attribute("no_strings", number(20, 8));
  const Attributes expected = {{"f", 0.5F},
                               {"i", int64_t{-1}},
                               {"s", "a"s},
                               {"packed", std::vector<int64_t>{1, 2}},
                               {"fs", std::vector<float>{1, 2}},
                               {"zero", int64_t{0}},
                               {"no_floats", std::vector<float>{}},
                               {"no_ints", std::vector<int64_t>{}},
                               {"no_strings", std::vector<std::string>{}}};
  EXPECT_EQ(twice(model(node("Op", "", "y", attributes))).graph.nodes[0].attributes, expected);
}

TEST_F(OnnxRoundTrip, KeepsWhatItDoesNotInterpret) {
  const std::string weight = tensor("w", DType::u8, {}, block(9, "w") + block(12, "weight doc"));
  const std::string reference = attribute("alpha", number(20, 1) + block(21, "outer"));
  const std::string tensors = attribute("list", block(10, weight) + number(20, 9));
  const std::string sparse = block(15, block(1, tensor("sparse", DType::u8, {1}, block(9, "s"))));
  const std::string sequence = block(2, block(4, block(1, block(1, number(1, 1)))));
  const std::string function = block(25, block(1, "F") + block(7, block(4, "Elu") + reference));
  const std::string noted =
      attribute("t", block(5, tensor("", DType::u8, {}, block(9, "t") + block(12, "tensor doc"))) +
                         block(13, "attribute doc"));
  const std::string bytes = written(read(
      model(node("F", "sparse", "y",
                 block(7, "my.domain") + reference + tensors + noted + block(6, "node doc")) +
                initializer(tensor("v", DType::u8, {}, block(9, "v") + entry(16, "origin", "fc"))) +
                sparse + block(10, "graph doc") +
                block(11, block(1, "x") + sequence + block(3, "input doc")),
            function + entry(14, "author", "A") + number(999, 7))));
  for (const std::string& part :
       {reference, tensors, sparse, sequence, function, block(7, "my.domain"), block(6, "node doc"),
        block(13, "attribute doc"), block(12, "tensor doc"), block(10, "graph doc"),
        block(3, "input doc"), entry(16, "origin", "fc"), entry(14, "author", "A"),
        number(999, 7)}) {
    EXPECT_THAT(bytes, HasSubstr(part));
  }
  EXPECT_EQ(written(read(bytes)), bytes);
}

TEST_F(OnnxRoundTrip, NotesGoWithTheirOwner) {
  Model noted =
      read(model(initializer(tensor("w", DType::u8, {}, block(9, "w") + block(12, "doc")))));
  noted.graph.constants.clear();
  EXPECT_THAT(written(noted), Not(HasSubstr("doc")));
}

TEST_F(OnnxRoundTrip, KeepsDenotationsUntilTheTypeChanges) {
  const std::string shape = block(2, block(1, number(1, 3) + block(3, "DATA_BATCH")));
  const std::string type = block(2, block(1, number(1, 1) + shape) + block(6, "IMAGE"));
  Model image = read(model(block(11, block(1, "x") + type)));
  EXPECT_THAT(written(image), HasSubstr(type));
  image.graph.inputs[0].shape = fixed_dims({5});
  EXPECT_EQ(describe(read(written(image)).graph.inputs[0]), "f32[5]");
}

TEST_F(OnnxRoundTrip, TellsScalarsFromUnknownRanksAndUnknownTypes) {
  Model typed = sum_model();
  typed.graph.value_infos = {{"a", DType::f32},
                             {"b", DType::f32, fixed_dims({})},
                             {"c", DType::i64, {{{-1, "batch"}, {}, {0, ""}}}}};
  const std::string bytes = written(typed);
  EXPECT_THAT(bytes, HasSubstr(output("y")));
  EXPECT_EQ(read(bytes).graph.value_infos, typed.graph.value_infos);
}

TEST_F(OnnxRoundTrip, SortsNodesByWhatTheirSubgraphsCapture) {
  const std::string body = node("Abs", "t", "u") + node("Neg", "a", "t") + output("u");
  const Model sorted = twice(model(node("If", "x", "y", attribute("then_branch", block(6, body))) +
                                   node("Relu", "x", "a", block(7, "ai.onnx")) + input("x")));
  EXPECT_TRUE(sorted.graph.nodes[0].is("Relu"));
  EXPECT_EQ(subgraphs(sorted.graph.nodes[1]).at(0)->nodes[0].op, "Neg");
}

TEST_F(OnnxRoundTrip, RaisesTheIrVersionOnlyForConstantsThatAreNotInputs) {
  Model old = sum_model();
  old.ir_version = 3;
  EXPECT_EQ(read(written(old)).ir_version, 4);
  old.graph.inputs.insert(old.graph.inputs.end(), {{"a"}, {"b"}});
  EXPECT_EQ(read(written(old)).ir_version, 3);
}

TEST_F(OnnxRoundTrip, ExternalDataIsAlignedAndRuns) {
  const auto files = write_onnx(sum_model(), at("m.onnx"), {.inline_limit = 0});
  EXPECT_THAT(files, ElementsAre(at("m.onnx"), at("m.onnx.data")));
  EXPECT_EQ(read_file(files[1]).substr(4096), ramp(300, 10).bytes());
  EXPECT_EQ(last_sum(files[0]), 1000 + 299 + 309 + 399);

  std::vector<fs::path> opened;
  EXPECT_EQ(read_onnx(files[0], &opened).graph.constants, sum_model().graph.constants);
  EXPECT_EQ(opened, files);
}

TEST_F(OnnxRoundTrip, OverwritesTheFilesThatTheModelIsMappedFrom) {
  const OnnxWriteOptions options = {.inline_limit = 0, .data_name = "weights.bin"};
  write_onnx(sum_model(), at("m.onnx"), options);
  const Model mapped = read_onnx(at("m.onnx"));
  write_onnx(mapped, at("m.onnx"), options);
  EXPECT_EQ(to_text(read_onnx(at("m.onnx"))), to_text(mapped));
  EXPECT_EQ(mapped.graph.constants, sum_model().graph.constants);
}

TEST_F(OnnxRoundTrip, SharedWeightsAreKnownByContent) {
  SharedWeightsWriter writer(at(""));
  Model sum = sum_model();
  sum.graph.constants["small"] = ramp(4, 7);
  const fs::path first = writer.write(sum);
  std::vector<fs::path> files;
  read_onnx(first, &files);
  const uint64_t size = fs::file_size(files.at(1));
  EXPECT_THAT(read_file(first), HasSubstr(std::string(ramp(4, 7).bytes())));
  EXPECT_THAT(read_file(first), HasSubstr(std::string(ramp(300, 100).bytes())));

  sum.graph.constants["b"] = ramp(300, 0);
  const fs::path second = writer.write(sum);
  EXPECT_EQ(fs::file_size(files[1]), size);

  // Other bytes at the same address.
  static_cast<float*>(sum.graph.constants["b"].mutable_data())[299] = 0;
  const fs::path third = writer.write(sum);
  SharedWeightsWriter(at("")).write(sum);
  EXPECT_EQ(last_sum(first), 1000 + 299 + 309 + 399);
  EXPECT_EQ(last_sum(second), 1000 + 299 + 299 + 399);
  EXPECT_EQ(last_sum(third), 1000 + 299 + 0 + 399);
}

// The source is a sparse file that holds the weight inline, which protobuf itself cannot read.
TEST_F(OnnxRoundTrip, ReadsPastTwoGigabytes) {
  constexpr int64_t kSize = (int64_t{1} << 31) + 8;
  std::string head = tensor("big", DType::u8, {kSize}, "");
  for (uint64_t field : {9, 5, 7}) {
    const std::string prefix = varint(field * 8 + 2);
    head = field == 9 ? head + prefix + varint(kSize) : prefix + varint(head.size() + kSize) + head;
  }
  head = number(1, 8) + block(8, number(2, 17)) + head;
  File file = File::create(at("big.onnx"));
  file.append(head);
  ASSERT_GT(lseek(file.descriptor(), kSize - 3, SEEK_CUR), 0);
  file.append("end");

  const Model big = read_onnx(at("big.onnx"));
  EXPECT_EQ(big.graph.constants.at("big").bytes().substr(kSize - 3), "end");

  const std::string last = external("big.onnx", std::to_string(file.size() - 3));
  EXPECT_EQ(constant(DType::u8, {3}, last).bytes(), "end");
}

}  // namespace
}  // namespace burnish::onnx_fields
