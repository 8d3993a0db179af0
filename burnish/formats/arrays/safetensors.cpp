#include "burnish/formats/arrays/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

using Json = nlohmann::json;

// The format's own limit.
constexpr uint64_t kLargestHeader = 100'000'000;

struct TypeName {
  std::string_view name;
  DType dtype;
};

constexpr auto kTypeNames = std::to_array<TypeName>({
    {"BOOL", DType::boolean},
    {"I8", DType::i8},
    {"I16", DType::i16},
    {"I32", DType::i32},
    {"I64", DType::i64},
    {"U8", DType::u8},
    {"U16", DType::u16},
    {"U32", DType::u32},
    {"U64", DType::u64},
    {"F16", DType::f16},
    {"BF16", DType::bf16},
    {"F32", DType::f32},
    {"F64", DType::f64},
    {"C64", DType::c64},
    {"F8_E4M3", DType::f8e4m3fn},
    {"F8_E5M2", DType::f8e5m2},
});

std::optional<std::vector<int64_t>> sizes_at(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return std::nullopt;
  std::vector<int64_t> sizes;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || size.get<int64_t>() < 0) return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

ArrayLayout layout_of(const std::string& type, const Shape& shape, const FileRange& bytes,
                      const std::string& name) {
  const std::string subject = array_subject(bytes.file->path(), name);
  const auto* found = std::ranges::find(kTypeNames, type, &TypeName::name);
  if (found == kTypeNames.end()) {
    throw InputError(
        strf("{} holds elements of type '{}'.\nConvert it to a plain type such as float32, and "
             "save it again.",
             subject, type));
  }
  ArrayLayout layout{found->dtype, shape};
  require_elements(layout, bytes.size, subject);
  if (bytes.size != byte_count(layout.dtype, shape)) {
    refuse_damaged(*bytes.file,
                   strf("'{}' has more bytes than its shape {} needs", name, to_string(shape)));
  }
  return layout;
}

ListedArray list_entry(const std::string& name, const Json& entry, const FileRange& data) {
  const auto type = entry.find("dtype");
  const auto shape = sizes_at(entry, "shape");
  const auto span = sizes_at(entry, "data_offsets");
  if (type == entry.end() || !type->is_string() || !shape || !span || span->size() != 2 ||
      span->front() > span->back()) {
    refuse_damaged(*data.file, strf("'{}' has no valid type, shape and offsets", name));
  }
  const auto begin = static_cast<uint64_t>(span->front());
  const auto end = static_cast<uint64_t>(span->back());
  if (end > data.size) {
    refuse_damaged(*data.file, strf("'{}' ends at byte {}, but the file has only {}", name,
                                    data.offset + end, data.offset + data.size));
  }
  FileRange bytes{data.file, data.offset + begin, end - begin};
  return {name,
          [=, type = type->get<std::string>()] { return layout_of(type, *shape, bytes, name); },
          [bytes] { return bytes; }};
}

}  // namespace

std::vector<ListedArray> list_safetensors(const std::shared_ptr<const File>& file) {
  uint64_t length = 0;
  file->read_at(0, &length, sizeof length);
  if (length > std::min(kLargestHeader, file->size() - sizeof length)) {
    refuse_damaged(*file, strf("its header claims {} bytes", length));
  }
  const Json header = Json::parse(FileRange{file, sizeof length, length}.head(length), nullptr,
                                  /*allow_exceptions=*/false);
  if (!header.is_object()) refuse_damaged(*file, "its header is not valid JSON");

  const uint64_t start = sizeof length + length;
  const FileRange data{file, start, file->size() - start};
  std::vector<ListedArray> arrays;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") arrays.push_back(list_entry(name, entry, data));
  }
  return arrays;
}

}  // namespace burnish
