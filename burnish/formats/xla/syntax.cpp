#include "burnish/formats/xla/syntax.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::xla {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kOpeners = "([{<";
constexpr std::string_view kClosers = ")]}>";
constexpr int64_t kLongestList = 1024;

constexpr auto kTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"f32", DType::f32},
    {"f64", DType::f64},
    {"f16", DType::f16},
    {"bf16", DType::bf16},
    {"i1", DType::boolean},
    {"i8", DType::i8},
    {"i16", DType::i16},
    {"i32", DType::i32},
    {"i64", DType::i64},
    {"ui8", DType::u8},
    {"ui16", DType::u16},
    {"ui32", DType::u32},
    {"ui64", DType::u64},
});

bool has(std::string_view set, char letter) { return set.find(letter) != std::string_view::npos; }

bool closes(std::string_view text, size_t at) {
  return has(kClosers, text[at]) && !(text[at] == '>' && at > 0 && text[at - 1] == '-');
}

size_t after_string(std::string_view text, size_t at) {
  for (++at; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return at + 1;
  }
  throw InputError("a string does not end");
}

template <typename T, typename... Base>
T parse_number(std::string_view word, Base... base) {
  T value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base...);
  if (error != std::errc() || end != word.data() + word.size()) {
    throw InputError(strf("'{}' is not a number of its type", first_line(word)));
  }
  return value;
}

std::vector<std::string_view> words_of(std::string_view list) {
  constexpr std::string_view kBetween = "[], \t\r\n";
  std::vector<std::string_view> words;
  for (size_t at = 0; (at = list.find_first_not_of(kBetween, at)) != std::string_view::npos;) {
    words.push_back(list.substr(at, list.find_first_of(kBetween, at) - at));
    at += words.back().size();
  }
  return words;
}

// An element's bytes. A float may be written as its bits.
uint64_t bits_of(std::string_view word, DType dtype) {
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  if (word.starts_with("0x")) return parse_number<uint64_t>(word.substr(2), 16);
  if (!is_float(dtype)) {
    return word.starts_with('-') ? static_cast<uint64_t>(parse_number<int64_t>(word))
                                 : parse_number<uint64_t>(word);
  }
  const Tensor value = Tensor::scalar(parse_number<double>(word)).cast(dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, value.data(), value.bytes().size());
  return bits;
}

Tensor parse_hex(std::string_view digits, const Type& type) {
  std::string bytes(digits.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(parse_number<uint8_t>(digits.substr(2 * i, 2), 16));
  }
  const size_t whole = byte_count(type.dtype, type.shape);
  if (type.dtype == DType::boolean && whole > 1 && bytes.size() == (whole + 7) / 8) {
    std::string unpacked(whole, '\0');
    for (size_t i = 0; i < whole; ++i) unpacked[i] = static_cast<char>((bytes[i / 8] >> i % 8) & 1);
    bytes = std::move(unpacked);
  } else if (type.dtype == DType::boolean) {
    for (char& byte : bytes) byte = byte == 0 ? 0 : 1;
  }
  if (bytes.size() == whole) return Tensor::copy(type.dtype, type.shape, bytes.data());
  if (bytes.size() == byte_count(type.dtype, {})) return Tensor::copy(type.dtype, {}, bytes.data());
  throw InputError(strf("a constant has {} bytes, not {}", bytes.size(), whole));
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

size_t after_group(std::string_view text, size_t at) {
  size_t depth = 0;
  while (at < text.size()) {
    if (text[at] == '"') {
      at = after_string(text, at);
    } else {
      if (has(kOpeners, text[at])) ++depth;
      if (depth > 0 && closes(text, at)) --depth;
      ++at;
    }
    if (depth == 0) return at;
  }
  throw InputError("a bracket is not closed");
}

size_t find_outside(std::string_view text, size_t at, std::string_view characters) {
  while (at < text.size() && !has(characters, text[at]) && !closes(text, at)) {
    at = text[at] == '"' || has(kOpeners, text[at]) ? after_group(text, at) : at + 1;
  }
  return std::min(at, text.size());
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  for (size_t at = 0; at < text.size();) {
    const size_t end = find_outside(text, at, ",");
    if (const auto item = trimmed(text.substr(at, end - at)); !item.empty()) items.push_back(item);
    at = end + 1;
  }
  return items;
}

std::string_view inside(std::string_view text) {
  const size_t start = text.find_first_of("([{<\"");
  if (start == std::string_view::npos) return {};
  return text.substr(start + 1, after_group(text, start) - start - 2);
}

Type parse_type(std::string_view text) {
  Type type;
  if (!trimmed(text).starts_with("tensor<")) return type;
  text = inside(text);
  while (!text.empty() && (text[0] == '?' || (text[0] >= '0' && text[0] <= '9'))) {
    const size_t end = text.find('x');
    if (end == std::string_view::npos || type.shape.size() == kMostAxes) {
      throw InputError("a tensor type is malformed");
    }
    type.shape.push_back(text[0] == '?' ? -1 : parse_number<int64_t>(text.substr(0, end)));
    text.remove_prefix(end + 1);
  }
  type.element = text.substr(0, text.find(','));
  for (const auto& [name, dtype] : kTypes) {
    if (name == type.element) type.dtype = dtype;
  }
  return type;
}

Tensor parse_dense(std::string_view text, const Type& type) {
  if (!text.starts_with("dense<")) {
    throw InputError("the text was printed without the values of its large constants");
  }
  const std::string_view values = trimmed(inside(text));
  if (values.starts_with("\"0x")) return parse_hex(inside(values).substr(2), type);
  const auto words = words_of(values);
  const Shape shape = words.size() == 1 ? Shape() : type.shape;
  if (element_count(shape) != std::ssize(words)) {
    throw InputError(
        strf("a constant has {} values for the shape {}", words.size(), to_string(shape)));
  }
  Tensor tensor = Tensor::uninitialized(type.dtype, shape);
  const size_t width = byte_count(type.dtype, {});
  for (size_t i = 0; i < words.size(); ++i) {
    const uint64_t bits = bits_of(words[i], type.dtype);
    std::memcpy(static_cast<char*>(tensor.mutable_data()) + i * width, &bits, width);
  }
  return tensor;
}

Ints parse_ints(std::string_view text) {
  const size_t colon = find_outside(text, 0, ":");
  if (text.starts_with("dense<")) {
    const Type type = parse_type(text.substr(std::min(colon + 1, text.size())));
    const int64_t count = element_count(type.shape);
    if (type.dtype == DType::undefined || count > kLongestList) {
      throw InputError("a list of numbers is malformed");
    }
    Ints values = parse_dense(text, type).to_ints();
    if (values.size() == 1) values.assign(static_cast<size_t>(count), int64_t{values[0]});
    return values;
  }
  text = text.substr(0, colon);
  if (text.starts_with("array<")) {
    text = inside(text);
    text = text.substr(std::min(find_outside(text, 0, ":") + 1, text.size()));
  }
  Ints values;
  for (std::string_view word : words_of(text)) {
    values.push_back(static_cast<int64_t>(bits_of(word, DType::i64)));
  }
  return values;
}

}  // namespace burnish::xla
