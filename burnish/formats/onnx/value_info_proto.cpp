#include "burnish/formats/onnx/value_info_proto.h"

#include <algorithm>

#include "burnish/formats/onnx/fields.h"

namespace burnish::onnx {
namespace {

Dim decode_dim(std::string_view message) {
  Dim dim;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number == DimField::size) dim = {std::max<int64_t>(field->integer(), -1), ""};
    if (field->number == DimField::name) dim = {-1, field->text()};
  }
  return dim;
}

ValueInfo decode_type(std::string_view message) {
  ValueInfo info;
  const auto tensor = wire::find(message, TypeField::tensor);
  if (!tensor) {
    info.opaque_type = message;
    return info;
  }
  if (const auto element = wire::find(tensor->bytes(), TensorTypeField::element)) {
    info.dtype = static_cast<DType>(element->integer());
  }
  if (const auto shape = wire::find(tensor->bytes(), TensorTypeField::shape)) {
    info.shape.emplace();
    for (wire::Reader reader(shape->bytes()); const auto field = reader.next();) {
      if (field->number == ShapeField::dim) info.shape->push_back(decode_dim(field->bytes()));
    }
  }
  return info;
}

// Empty for a value of which only the name is known.
std::string encode_type(const ValueInfo& info) {
  if (!info.opaque_type.empty()) return info.opaque_type;
  if (info.dtype == DType::undefined && !info.shape) return "";
  wire::Writer tensor;
  tensor.integer(TensorTypeField::element, static_cast<int64_t>(info.dtype));
  if (info.shape) {
    wire::Writer shape;
    for (const Dim& dim : *info.shape) {
      wire::Writer axis;
      if (dim.is_fixed()) {
        axis.integer(DimField::size, dim.size);
      } else if (!dim.name.empty()) {
        axis.bytes(DimField::name, dim.name);
      }
      shape.message(ShapeField::dim, axis);
    }
    tensor.message(TensorTypeField::shape, shape);
  }
  wire::Writer type;
  type.message(TypeField::tensor, tensor);
  return type.str();
}

}  // namespace

ValueInfo decode_value_info(std::string_view message) {
  const auto type = wire::find(message, ValueInfoField::type);
  ValueInfo info = type ? decode_type(type->bytes()) : ValueInfo{};
  if (type && encode_type(info) != type->bytes()) info.opaque = type->whole;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number == ValueInfoField::name) {
      info.name = field->text();
    } else if (field->number != ValueInfoField::type) {
      info.opaque += field->whole;
    }
  }
  return info;
}

wire::Writer encode_value_info(const ValueInfo& info) {
  wire::Writer out;
  out.bytes(ValueInfoField::name, info.name);
  std::string type = encode_type(info);
  for (wire::Reader reader(info.opaque); const auto field = reader.next();) {
    if (field->number != ValueInfoField::type) {
      out.fields(field->whole);
    } else if (encode_type(decode_type(field->bytes())) == type) {
      type = field->bytes();
    }
  }
  if (!type.empty()) out.bytes(ValueInfoField::type, type);
  return out;
}

}  // namespace burnish::onnx
