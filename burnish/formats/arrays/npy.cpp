#include "burnish/formats/arrays/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/samples.h"

namespace burnish {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // after the major and the minor version

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::boolean},
    {"i1", DType::i8},
    {"i2", DType::i16},
    {"i4", DType::i32},
    {"i8", DType::i64},
    {"u1", DType::u8},
    {"u2", DType::u16},
    {"u4", DType::u32},
    {"u8", DType::u64},
    {"f2", DType::f16},
    {"f4", DType::f32},
    {"f8", DType::f64},
    {"c8", DType::c64},
    {"c16", DType::c128},
});

// Reads the header's Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class Literal {
 public:
  Literal(std::string_view text, std::string subject) : rest_(text), subject_(std::move(subject)) {}

  [[noreturn]] void fail() const {
    throw InputError(strf("{} has a damaged header.\nSave it again with numpy.", subject_));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) fail();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Shape tuple() {
    Shape sizes;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      if (error != std::errc()) fail();
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      accept("L");  // from Python 2
      accept(",");
    }
    return sizes;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
  }

  std::string_view rest_;
  std::string subject_;
};

[[noreturn]] void refuse_type(std::string_view code, const fs::path& path,
                              const std::string& name) {
  const bool is_text = code.starts_with('U') || code.starts_with('S');
  std::string content = strf("elements of type '{}'", code);
  std::string advice = "Convert it to a plain type such as float32, and save it again.";
  if (is_text) {
    content = "strings";
    advice = "Save the numbers that the model takes, such as token ids.";
  } else if (code.starts_with('O')) {
    content = "pickled Python objects, which are never loaded";
    advice = "Save an array of numbers, with all samples padded or resized to one shape.";
  } else if (code == "[") {
    content = "records";
    advice = "Save each field as an array of its own.";
  }
  if (name == kLabels) advice = "Labels must be class numbers: save each as its class's index.";
  throw InputError(strf("{} holds {}.\n{}", array_subject(path, name), content, advice));
}

void parse_type(Literal& literal, ArrayLayout& layout, const fs::path& path,
                const std::string& name) {
  if (literal.accept("[")) refuse_type("[", path, name);
  std::string_view code = literal.string();
  layout.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (found == kTypeCodes.end()) refuse_type(code, path, name);
  layout.dtype = found->dtype;
}

}  // namespace

ArrayLayout parse_npy_header(std::string_view head, uint64_t size, const fs::path& path,
                             const std::string& name) {
  const std::string subject = array_subject(path, name);
  if (!head.starts_with(kMagic)) {
    throw InputError(strf("{} is not in NumPy's format.\nSave it with numpy.savez.", subject));
  }
  const int version = head.size() > kMagic.size() ? head[kMagic.size()] : 1;
  if (version < 1 || version > 3) {
    throw InputError(strf("{} is in version {} of NumPy's format.\nSave it in version 1, 2 or 3.",
                          subject, version));
  }
  const size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  uint32_t length = 0;
  if (head.size() >= start) std::memcpy(&length, &head[kLengthOffset], start - kLengthOffset);
  ArrayLayout layout{.header_size = start + length};
  if (head.size() < start || layout.header_size > size) {
    throw InputError(
        strf("{} is truncated within its header.\nCopy or download that file again.", subject));
  }

  Literal literal(head.substr(start, length), subject);
  bool has_shape = false;
  literal.expect("{");
  while (!literal.accept("}")) {
    const std::string_view key = literal.string();
    literal.expect(":");
    if (key == "descr") {
      parse_type(literal, layout, path, name);
    } else if (key == "fortran_order") {
      layout.column_major = literal.boolean();
    } else if (key == "shape") {
      layout.shape = literal.tuple();
      has_shape = true;
    } else {
      literal.fail();
    }
    literal.accept(",");
  }
  if (layout.dtype == DType::undefined || !has_shape) literal.fail();
  require_elements(layout, size, subject);
  return layout;
}

std::optional<std::string> npy_header(DType dtype, const Shape& shape) {
  const auto* found = std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype);
  if (found == kTypeCodes.end()) return std::nullopt;
  std::string sizes;
  for (int64_t size : shape) sizes += strf("{},", size);
  std::string text = strf("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                          bit_width(dtype) == 8 ? '|' : '<', found->code, sizes);
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  text.append(63 - (kLengthOffset + 2 + text.size()) % 64, ' ') += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace burnish
