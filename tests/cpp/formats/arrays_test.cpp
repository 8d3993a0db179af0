#include "burnish/formats/arrays.h"

#include <zlib.h>

#include "burnish/base/error.h"
#include "burnish/formats/spool.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::Key;

std::string little(uint64_t value, size_t width) {
  return {reinterpret_cast<const char*>(&value), width};
}

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran = false, char version = 1) {
  const std::string text = "{'descr': " + type +
                           ", 'fortran_order': " + (fortran ? "True" : "False") +
                           ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + little(text.size(), version == 1 ? 2 : 4) + text + data;
}

std::string two_bytes() { return npy("'|u1'", "(2,)", "ab"); }

// zlib's format is a raw deflate stream between two bytes of header and four of checksum.
std::string deflated(const std::string& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return packed.substr(2, size - 6);
}

// A classic archive, as written to a pipe: the sizes come after each member.
std::string npz(const std::map<std::string, std::string>& arrays, bool deflate = false,
                uint64_t crc_error = 0) {
  std::string body;
  std::string directory;
  for (const auto& [key, bytes] : arrays) {
    const std::string name = key.ends_with(".pkl") ? key : key + ".npy";
    const std::string packed = deflate ? deflated(bytes) : bytes;
    const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const std::string method = little(20, 2) + little(8, 2) + little(deflate ? 8 : 0, 6);
    const std::string sizes =
        little(crc ^ crc_error, 4) + little(packed.size(), 4) + little(bytes.size(), 4);
    directory += "PK\x01\x02" + little(20, 2) + method + sizes + little(name.size(), 6) +
                 little(0, 8) + little(body.size(), 4) + name;
    body += "PK\x03\x04" + method + std::string(12, '\0') + little(name.size(), 4) + name + packed +
            "PK\x07\x08" + sizes;
  }
  return body + directory + "PK\x05\x06" + little(0, 4) + little(arrays.size(), 2) +
         little(arrays.size(), 2) + little(directory.size(), 4) + little(body.size(), 4) +
         little(7, 2) + "comment";
}

std::string safetensors(const std::string& header, const std::string& data) {
  return little(header.size(), 8) + header + data;
}

class Arrays : public testing::Test {
 protected:
  fs::path put(const std::string& bytes) {
    fs::path path = folder_.new_path(".bin");
    write_file(path, bytes);
    return path;
  }

  Tensor only(const std::string& bytes) { return read_arrays(put(bytes)).at(""); }

  auto opening(const std::string& bytes) {
    return [path = put(bytes)] { open_samples(path); };
  }

  TensorMap first(const std::string& bytes, const std::vector<std::string>& wanted) {
    return open_samples(put(bytes), &wanted, &skipped_)->get(0);
  }

  ScratchFolder folder_;
  fs::path out_ = folder_.path() / "out.npz";
  std::vector<std::string> skipped_;
};

TEST_F(Arrays, ReadsNpyOfEveryVersionAndByteOrder) {
  for (char version : {1, 2, 3}) {
    EXPECT_EQ(only(npy("'<i2'", "(1,)", "\x01\x02", false, version)),
              Tensor::of<int16_t>({1}, {0x201}));
  }
  EXPECT_EQ(only(npy("'>i2'", "(2L,)", "\x01\x02\x03\x04")),
            Tensor::of<int16_t>({2}, {0x102, 0x304}));
  EXPECT_EQ(only(npy("'>c8'", "()", "abcdefgh")).bytes(), "dcbahgfe");
  EXPECT_EQ(only(npy("'|b1'", "()", "\x01")), Tensor::scalar(true));
  EXPECT_THAT(only(npy("'<f2'", "(1,)", "\x00\xc0"s)).to_floats(), ElementsAre(-2));
}

TEST_F(Arrays, TransposesFortranOrder) {
  const auto samples = open_samples(put(npy("'|u1'", "(2, 2, 3)", "aAdDbBeEcCfF", true)));
  EXPECT_EQ(samples->get(0).at("").bytes(), "abcdef");
  EXPECT_EQ(samples->get(1).at("").bytes(), "ABCDEF");
  EXPECT_EQ(samples->shapes(1).at(""), (Shape{2, 3}));
}

TEST_F(Arrays, ReadsStoredAndDeflatedArchives) {
  const std::string rows = std::string(100000, 'a') + std::string(100000, 'b');
  for (bool deflate : {false, true}) {
    const auto samples = open_samples(
        put(npz({{"x", npy("'|u1'", "(2, 100000)", rows)}, {"labels", two_bytes()}}, deflate)));
    EXPECT_EQ(samples->size(), 2);
    EXPECT_TRUE(samples->get(1).at("x").bytes() == rows.substr(100000));
    EXPECT_EQ(samples->get(1).at("labels"), Tensor::scalar<uint8_t>('b'));
    EXPECT_THAT(opening(npz({{"x", two_bytes()}}, deflate, 1)),
                throws<InputError>("'x.npy' fails its checksum"));
  }
}

TEST_F(Arrays, ReadsSafetensors) {
  const std::string bytes = safetensors(
      R"({"__metadata__":{"a":"b"},"odd":{"dtype":"F4","shape":[2],"data_offsets":[0,1]},
          "x":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]}})",
      "?\x80\x3f\x00\xc0"s);
  EXPECT_THAT(first(bytes, {"x"}).at("x").to_floats(), ElementsAre(1, -2));
  EXPECT_THAT(opening(bytes), throws<InputError>("'odd' holds elements of type 'F4'"));
  EXPECT_THAT(opening(safetensors(R"({"x":3})", "")), throws<InputError>("'x' has no valid type"));
  EXPECT_THAT(opening(safetensors("{x", "")), throws<InputError>("not valid JSON"));
}

TEST_F(Arrays, OnlyALoneDefaultNameIsDropped) {
  const std::string array = two_bytes();
  EXPECT_THAT(first(npz({{"arr_0", array}}), {"x"}), ElementsAre(Key("")));
  EXPECT_THAT(first(npz({{"arr_0", array}, {"labels", array}}), {"x", "labels"}),
              ElementsAre(Key(""), Key("labels")));
  EXPECT_THAT(first(npz({{"arr_0", array}}), {"arr_0"}), ElementsAre(Key("arr_0")));
  EXPECT_THAT(read_arrays(put(npz({{"arr_0", array}, {"arr_1", array}}))),
              ElementsAre(Key("arr_0"), Key("arr_1")));
}

TEST_F(Arrays, RefusesObjectsAndStringsUnlessUnwanted) {
  const std::string objects = npz({{"x", two_bytes()}, {"notes", npy("'|O'", "(9,)", "")}});
  EXPECT_THAT(opening(objects), throws<InputError>("'notes' holds pickled Python objects"));
  EXPECT_THAT(first(objects, {"x"}), ElementsAre(Key("x")));
  EXPECT_THAT(skipped_, ElementsAre("notes"));
  EXPECT_THAT(opening(npz({{"labels", npy("'<U3'", "(0,)", "")}})),
              throws<InputError>("'labels' holds strings", "must be class numbers"));
  EXPECT_THAT(opening(npy("[('a', '<i4')]", "(0,)", "")), throws<InputError>("holds records"));
}

TEST_F(Arrays, ListsTheNamesWhenNoneIsWanted) {
  EXPECT_THAT([&] { first(npz({{"image", two_bytes()}}), {"ids", "labels", "mask"}); },
              throws<InputError>("holds 'image', but the model takes 'ids', 'mask'.\n"));
  EXPECT_THAT(
      [&] { first(npz({{"image", two_bytes()}, {"labels", two_bytes()}}), {"x", "labels"}); },
      throws<InputError>("holds 'image', 'labels', but the model takes 'x'.\n"));
}

TEST_F(Arrays, EveryCutIsCalledTruncated) {
  write_npz({{"x", Tensor::of<float>({1}, {1})}}, out_);
  for (const std::string& whole :
       {two_bytes(), read_file(out_),
        safetensors(R"({"x":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}})", "ab")}) {
    opening(whole)();
    for (size_t size = 9; size < whole.size(); ++size) {
      EXPECT_THAT(opening(whole.substr(0, size)),
                  throws<InputError>("truncated", "Copy or download"));
    }
  }
}

TEST_F(Arrays, NamesWhatIsWrongWithOtherFiles) {
  EXPECT_THAT(opening(""), throws<InputError>("is empty"));
  EXPECT_THAT(opening("version https://git-lfs"), throws<InputError>("Git LFS pointer"));
  EXPECT_THAT(opening("1,2,3\n"), throws<InputError>("is not a .npz, .npy or .safetensors file"));
  EXPECT_THAT(opening(npz({{"model/data.pkl", "x"}})), throws<InputError>("PyTorch pickle"));
  EXPECT_THAT(opening(npy("'<f4'", "(9999999999, 9999999999)", "")),
              throws<InputError>("impossible"));
  EXPECT_THAT(opening(npy("'<f4'", "(a,)", "")), throws<InputError>("damaged header"));
  EXPECT_THAT(opening(npz({{"x", two_bytes()}, {"y", npy("'|u1'", "(1,)", "a")}})),
              throws<InputError>(".bin: the array 'x' has 2 samples, but 'y' has 1"));
}

TEST_F(Arrays, AreRecognisedByContentOrExtension) {
  EXPECT_TRUE(is_array_file(put(two_bytes())));
  EXPECT_TRUE(is_array_file(folder_.path() / "missing.npz"));
  EXPECT_FALSE(is_array_file(put("a sentence\n")));
  EXPECT_FALSE(is_array_file(folder_.path()));
}

TEST_F(Arrays, WritesAnyNameAndWidensBf16) {
  const Tensor floats = Tensor::of<float>({2}, {1.5, -2});
  const TensorMap arrays = {{"/block/Add:0", floats},
                            {"größe", Tensor::scalar(true)},
                            {"none/", Tensor::of<int64_t>({0, 3}, {})}};
  write_npz(arrays, out_);
  EXPECT_EQ(read_arrays(out_), arrays);
  write_npz({{"y", floats.cast(DType::bf16)}}, out_);
  EXPECT_THAT([&] { write_npz({{"q", Tensor::copy(DType::i4, {2}, "a")}}, out_); },
              throws<Unsupported>("'q' has the type i4"));
  EXPECT_EQ(read_arrays(out_), (TensorMap{{"y", floats}}));
}

TEST_F(Arrays, WritesSamplesStackedOrOneByOne) {
  const Tensor one = Tensor::of<float>({1}, {7});
  const Tensor two = Tensor::of<float>({2}, {8, 9});
  Spool samples;
  samples.append({{"score", Tensor::scalar(1)}, {"boxes", one}, {"z", two}});
  samples.append({{"score", Tensor::scalar(2)}, {"boxes", two}, {"z", two}});
  const TensorMap expected = {{"score", Tensor::of<int32_t>({2}, {1, 2})},
                              {"boxes/0", one},
                              {"boxes/1", two},
                              {"z", stack({two, two})}};
  write_npz(samples, out_);
  EXPECT_EQ(read_arrays(out_), expected);

  samples.append({{"score", Tensor::scalar(3.0F)}});
  EXPECT_THAT([&] { write_npz(samples, out_); },
              throws<InputError>("'score' is f32[] in sample 2"));
}

}  // namespace
}  // namespace burnish
