#pragma once

#include <cstdint>

// The numbers in onnx.proto, by message.
namespace burnish::onnx {

struct ModelField {
  enum : uint32_t {
    ir_version = 1,
    graph = 7,
    opset = 8,
    metadata = 14,
    training = 20,
    function = 25
  };
};

struct OpsetField {
  enum : uint32_t { domain = 1, version = 2 };
};

struct TrainingField {
  enum : uint32_t { initialization = 1, algorithm = 2 };
};

struct FunctionField {
  enum : uint32_t { name = 1, node = 7, default_attribute = 11 };
};

struct GraphField {
  enum : uint32_t {
    node = 1,
    name = 2,
    initializer = 5,
    input = 11,
    output = 12,
    value_info = 13,
    sparse_initializer = 15,
  };
};

struct NodeField {
  enum : uint32_t {
    input = 1,
    output = 2,
    name = 3,
    op = 4,
    attribute = 5,
    domain = 7,
    metadata = 9
  };
};

inline constexpr const char* kMethodKey = "burnish.method";

struct AttributeField {
  enum : uint32_t {
    name = 1,
    real = 2,
    integer = 3,
    string = 4,
    tensor = 5,
    graph = 6,
    reals = 7,
    integers = 8,
    strings = 9,
    tensors = 10,
    graphs = 11,
    type_proto = 14,
    type_protos = 15,
    type = 20,
    reference = 21,
    sparse_tensor = 22,
    sparse_tensors = 23,
  };
};

// Each of these is one less than the number of the field that holds such a value.
struct AttributeType {
  enum : uint32_t { real = 1, integer, string, tensor, graph, reals, integers, strings };
};

struct TensorField {
  enum : uint32_t {
    dims = 1,
    data_type = 2,
    segment = 3,
    float_data = 4,
    int32_data = 5,
    string_data = 6,
    int64_data = 7,
    name = 8,
    raw_data = 9,
    double_data = 10,
    uint64_data = 11,
    external_data = 13,
    data_location = 14,
  };
};

inline constexpr int64_t kExternalLocation = 1;

struct SparseField {
  enum : uint32_t { values = 1, indices = 2 };
};

struct EntryField {
  enum : uint32_t { key = 1, value = 2 };
};

struct ValueInfoField {
  enum : uint32_t { name = 1, type = 2 };
};

struct TypeField {
  enum : uint32_t { tensor = 1 };
};

struct TensorTypeField {
  enum : uint32_t { element = 1, shape = 2 };
};

struct ShapeField {
  enum : uint32_t { dim = 1 };
};

struct DimField {
  enum : uint32_t { size = 1, name = 2 };
};

}  // namespace burnish::onnx
