#include "burnish/formats/onnx/tensor_proto.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/fields.h"

namespace burnish::onnx {
namespace {

struct Header {
  std::string name;
  DType dtype = DType::undefined;
  Shape shape;
  std::optional<std::string_view> raw;
  bool is_external = false;
  std::map<std::string, std::string> external_entries;
  std::string notes;
};

[[noreturn]] void refuse(const Header& header, const std::string& fault) {
  throw InputError(strf("tensor '{}' of type {}{} {}.\nExport the model again.", header.name,
                        to_string(header.dtype), to_string(header.shape), fault));
}

Header decode_header(std::string_view message) {
  Header header;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case TensorField::name:
        header.name = field->text();
        break;
      case TensorField::data_type:
        header.dtype = static_cast<DType>(field->integer());
        break;
      case TensorField::dims:
        field->for_each_integer([&](int64_t size) { header.shape.push_back(size); });
        break;
      case TensorField::raw_data:
        header.raw = field->bytes();
        break;
      case TensorField::data_location:
        header.is_external = field->integer() == kExternalLocation;
        break;
      case TensorField::external_data: {
        const auto key = wire::find(field->bytes(), EntryField::key);
        const auto value = wire::find(field->bytes(), EntryField::value);
        if (key && value) header.external_entries[key->text()] = value->text();
        break;
      }
      case TensorField::segment:
        throw Unsupported("a tensor is stored in segments.\nExport the model with whole tensors.");
      case TensorField::float_data:
      case TensorField::int32_data:
      case TensorField::string_data:
      case TensorField::int64_data:
      case TensorField::double_data:
      case TensorField::uint64_data:
        break;
      default:
        header.notes += field->whole;
    }
  }
  return header;
}

void check_type_and_shape(const Header& header) {
  if (header.dtype == DType::undefined) refuse(header, "has no element type");
  if (header.dtype != DType::string && bit_width(header.dtype) == 0) {
    throw Unsupported(strf(
        "tensor '{}' has the element type {}, which Burnish does not know.\nExport the model with "
        "another type.",
        header.name, static_cast<int>(header.dtype)));
  }
  int64_t bits = 256;  // above any element's, so that no later product overflows
  for (int64_t size : header.shape) {
    if (size < 0) refuse(header, "has a negative size");
    if (__builtin_mul_overflow(bits, size, &bits)) refuse(header, "is too large to exist");
  }
}

void require_size(const Header& header, uint64_t size) {
  const uint64_t needed = byte_count(header.dtype, header.shape);
  if (size != needed) refuse(header, strf("needs {}, but has {}", counted(needed, "byte"), size));
}

ExternalData external_data(const Header& header) {
  ExternalData data;
  for (const auto& [key, text] : header.external_entries) {
    if (key == "location") data.location = text;
    if (key != "offset" && key != "length") continue;
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      refuse(header, strf("has '{}' as its {}", text, key));
    }
    if (key == "offset") data.offset = value;
    // As in ONNX Runtime, a length of zero is one that was not given.
    if (key == "length" && value != 0) require_size(header, value);
  }
  return data;
}

uint32_t typed_field(DType dtype) {
  switch (dtype) {
    case DType::f32:
    case DType::c64:
      return TensorField::float_data;
    case DType::f64:
    case DType::c128:
      return TensorField::double_data;
    case DType::i64:
      return TensorField::int64_data;
    case DType::u32:
    case DType::u64:
      return TensorField::uint64_data;
    default:
      return TensorField::int32_data;
  }
}

// An integer holds the bits of one element, or one byte of packed elements narrower than that.
Tensor decode_typed(std::string_view message, const Header& header,
                    const std::shared_ptr<const void>& owner) {
  const uint32_t number = typed_field(header.dtype);
  const auto width = static_cast<size_t>(std::max(1, bit_width(header.dtype) / 8));
  std::string_view only_run;
  std::string bytes;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number != number) continue;
    if (number != TensorField::float_data && number != TensorField::double_data) {
      field->for_each_integer(
          [&](int64_t value) { bytes.append(reinterpret_cast<const char*>(&value), width); });
      continue;
    }
    const std::string_view run = field->fixed_elements(
        number == TensorField::float_data ? wire::Type::fixed32 : wire::Type::fixed64);
    if (only_run.empty() && bytes.empty()) {
      only_run = run;
    } else {
      bytes.append(std::exchange(only_run, {})).append(run);
    }
  }
  require_size(header, only_run.size() + bytes.size());
  return only_run.empty() ? Tensor::copy(header.dtype, header.shape, bytes.data())
                          : Tensor::view(header.dtype, header.shape, only_run.data(), owner);
}

Tensor decode_strings(std::string_view message, const Header& header) {
  std::vector<std::string> values;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number == TensorField::string_data) values.push_back(field->text());
  }
  if (std::cmp_not_equal(values.size(), element_count(header.shape))) {
    refuse(header, "has " + counted(values.size(), "string"));
  }
  return Tensor::of_strings(header.shape, std::move(values));
}

void add_entry(wire::Writer& tensor, std::string_view key, std::string_view value) {
  wire::Writer entry;
  entry.bytes(EntryField::key, key);
  entry.bytes(EntryField::value, value);
  tensor.message(TensorField::external_data, entry);
}

}  // namespace

DecodedTensor decode_tensor(std::string_view message, const std::shared_ptr<const void>& owner,
                            DataFiles& data_files) {
  Header header = decode_header(message);
  check_type_and_shape(header);
  Tensor tensor;
  if (header.dtype == DType::string) {
    tensor = decode_strings(message, header);
  } else if (header.is_external) {
    tensor = data_files.view(header.name, header.dtype, header.shape, external_data(header));
  } else if (header.raw) {
    require_size(header, header.raw->size());
    tensor = Tensor::view(header.dtype, header.shape, header.raw->data(), owner);
  } else {
    tensor = decode_typed(message, header, owner);
  }
  return {std::move(header.name), std::move(tensor), std::move(header.notes)};
}

wire::Writer encode_tensor(const Tensor& tensor, const std::optional<ExternalData>& external) {
  wire::Writer out;
  for (int64_t size : tensor.shape()) out.integer(TensorField::dims, size);
  out.integer(TensorField::data_type, static_cast<int64_t>(tensor.dtype()));
  if (tensor.dtype() == DType::string) {
    for (const std::string& value : tensor.strings()) out.borrowed(TensorField::string_data, value);
  } else if (external) {
    add_entry(out, "location", external->location);
    add_entry(out, "offset", std::to_string(external->offset));
    add_entry(out, "length", std::to_string(tensor.bytes().size()));
    out.integer(TensorField::data_location, kExternalLocation);
  } else {
    out.borrowed(TensorField::raw_data, tensor.bytes());
  }
  return out;
}

}  // namespace burnish::onnx
