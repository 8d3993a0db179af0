#include "burnish/formats/wire.h"

#include <bit>
#include <cstring>

#include "burnish/base/format.h"

namespace burnish::wire {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMaxFieldNumber = (uint64_t{1} << 29) - 1;

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (rest.empty()) throw Malformed("it ends inside a number");
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed("a number is longer than 64 bits");
}

void require(const Field& field, Type type) {
  if (field.type != type) throw Malformed(strf("field {} has the wrong wire type", field.number));
}

uint64_t payload_size(const Field& field, std::string_view& rest) {
  switch (field.type) {
    case Type::varint: {
      std::string_view after = rest;
      take_varint(after);
      return rest.size() - after.size();
    }
    case Type::fixed64:
      return 8;
    case Type::fixed32:
      return 4;
    case Type::bytes:
      return take_varint(rest);
  }
  throw Malformed(strf("field {} has an unknown wire type", field.number));
}

}  // namespace

int64_t Field::integer() const {
  require(*this, Type::varint);
  std::string_view rest = payload;
  return static_cast<int64_t>(take_varint(rest));
}

float Field::real() const {
  require(*this, Type::fixed32);
  float value = 0;
  std::memcpy(&value, payload.data(), sizeof value);
  return value;
}

std::string_view Field::bytes() const {
  require(*this, Type::bytes);
  return payload;
}

void Field::for_each_integer(const std::function<void(int64_t)>& visit) const {
  if (type != Type::bytes) require(*this, Type::varint);
  for (std::string_view rest = payload; !rest.empty();) {
    visit(static_cast<int64_t>(take_varint(rest)));
  }
}

std::string_view Field::fixed_elements(Type element) const {
  if (type != Type::bytes) require(*this, element);
  if (payload.size() % (element == Type::fixed32 ? 4 : 8) != 0) {
    throw Malformed(strf("field {} ends inside a number", number));
  }
  return payload;
}

std::optional<Field> Reader::next() {
  if (rest_.empty()) return std::nullopt;
  const std::string_view start = rest_;
  const uint64_t tag = take_varint(rest_);
  if (tag >> 3 == 0 || tag >> 3 > kMaxFieldNumber) throw Malformed("a field has no valid number");

  Field field{static_cast<uint32_t>(tag >> 3), static_cast<Type>(tag & 7)};
  const uint64_t size = payload_size(field, rest_);
  if (size > rest_.size()) {
    throw Malformed(
        strf("a field needs {}, but only {} follow", counted(size, "byte"), rest_.size()));
  }
  field.payload = rest_.substr(0, size);
  rest_.remove_prefix(size);
  field.whole = start.substr(0, start.size() - rest_.size());
  return field;
}

std::optional<Field> find(std::string_view message, uint32_t number) {
  std::optional<Field> found;
  for (Reader reader(message); const auto field = reader.next();) {
    if (field->number == number) found = field;
  }
  return found;
}

void Writer::integer(uint32_t number, int64_t value) {
  tag(number, Type::varint);
  varint(static_cast<uint64_t>(value));
}

void Writer::real(uint32_t number, float value) {
  tag(number, Type::fixed32);
  fields({reinterpret_cast<const char*>(&value), sizeof value});
}

void Writer::bytes(uint32_t number, std::string_view value) {
  tag(number, Type::bytes);
  varint(value.size());
  fields(value);
}

void Writer::borrowed(uint32_t number, std::string_view value) {
  tag(number, Type::bytes);
  varint(value.size());
  borrow(value);
}

void Writer::message(uint32_t number, const Writer& inner) {
  tag(number, Type::bytes);
  varint(inner.size_);
  for (const Piece& piece : inner.pieces_) {
    if (std::holds_alternative<std::string>(piece)) {
      fields(view(piece));
    } else {
      borrow(view(piece));
    }
  }
}

void Writer::fields(std::string_view encoded) {
  if (pieces_.empty() || !std::holds_alternative<std::string>(pieces_.back())) {
    pieces_.emplace_back();
  }
  std::get<std::string>(pieces_.back()) += encoded;
  size_ += encoded.size();
}

std::string Writer::str() const {
  std::string encoded;
  for (const Piece& piece : pieces_) encoded += view(piece);
  return encoded;
}

void Writer::write_to(File& file) const {
  for (const Piece& piece : pieces_) file.append(view(piece));
}

std::string_view Writer::view(const Piece& piece) {
  return std::visit([](const auto& bytes) { return std::string_view(bytes); }, piece);
}

void Writer::varint(uint64_t value) {
  std::string encoded;
  for (; value >= 0x80; value >>= 7) encoded += static_cast<char>(value | 0x80);
  encoded += static_cast<char>(value);
  fields(encoded);
}

void Writer::tag(uint32_t number, Type type) {
  varint(uint64_t{number} << 3 | static_cast<uint64_t>(type));
}

void Writer::borrow(std::string_view value) {
  // A short piece is cheaper to copy than to write with a call of its own.
  if (value.size() < 256) return fields(value);
  pieces_.emplace_back(value);
  size_ += value.size();
}

}  // namespace burnish::wire
