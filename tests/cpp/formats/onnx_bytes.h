#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "burnish/formats/onnx/onnx.h"

// ONNX files built byte by byte from the numbers in onnx.proto, without the code under test.
namespace burnish::onnx_fields {

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value > 127; value /= 128) bytes += static_cast<char>(128 + value % 128);
  return bytes + static_cast<char>(value);
}

inline std::string number(uint64_t field, int64_t value) {
  return varint(field * 8) + varint(static_cast<uint64_t>(value));
}

inline std::string block(uint64_t field, const std::string& bytes) {
  return varint(field * 8 + 2) + varint(bytes.size()) + bytes;
}

template <typename T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string real(uint64_t field, float value) {
  return varint(field * 8 + 5) + raw<float>({value});
}

inline std::string entry(uint64_t field, const std::string& key, const std::string& value) {
  return block(field, block(1, key) + block(2, value));
}

inline std::string tensor(const std::string& name, DType dtype, const Shape& shape,
                          const std::string& rest) {
  std::string bytes;
  for (int64_t size : shape) bytes += number(1, size);
  return bytes + number(2, static_cast<int64_t>(dtype)) + block(8, name) + rest;
}

inline std::string external(const std::string& location, const std::string& offset = "0") {
  return entry(13, "location", location) + entry(13, "offset", offset) + number(14, 1);
}

inline std::string attribute(const std::string& name, const std::string& rest) {
  return block(5, block(1, name) + rest);
}

inline std::string node(const std::string& op, const std::string& input, const std::string& output,
                        const std::string& rest = "") {
  return block(1, block(1, input) + block(2, output) + block(4, op) + rest);
}

inline std::string initializer(const std::string& tensor) { return block(5, tensor); }
inline std::string input(const std::string& name) { return block(11, block(1, name)); }
inline std::string output(const std::string& name) { return block(12, block(1, name)); }

inline std::string model(const std::string& graph, const std::string& rest = "") {
  return number(1, 8) + block(7, graph) + rest + block(8, number(2, 17));
}

class OnnxFiles : public testing::Test {
 protected:
  fs::path put(const std::string& name, const std::string& bytes) const {
    fs::create_directories(at(name).parent_path());
    write_file(at(name), bytes);
    return at(name);
  }

  fs::path at(const std::string& name) const { return folder_.path() / name; }

  Model read(const std::string& bytes) {
    fs::remove(at("model.onnx"));
    return read_onnx(put("model.onnx", bytes));
  }

  auto reading(const std::string& bytes) {
    return [this, bytes] { read(bytes); };
  }

  std::string written(const Model& model) const {
    return read_file(write_onnx(model, at("out.onnx")).front());
  }

 private:
  ScratchFolder folder_;
};

}  // namespace burnish::onnx_fields
