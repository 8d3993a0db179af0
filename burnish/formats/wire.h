#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "burnish/base/error.h"
#include "burnish/base/file.h"

// The protobuf encoding, without schemas and without a limit on size.
namespace burnish::wire {

enum class Type : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

// Its text is a clause, such as "field 7 has the wrong wire type".
class Malformed : public InputError {
 public:
  using InputError::InputError;
};

// The accessors throw Malformed for a field of another wire type.
struct Field {
  uint32_t number = 0;
  Type type = Type::varint;
  std::string_view payload;  // without the tag and the length
  std::string_view whole;    // with them

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  std::string text() const { return std::string(bytes()); }
  // The elements of a repeated field, packed or not.
  void for_each_integer(const std::function<void(int64_t)>& visit) const;
  std::string_view fixed_elements(Type element) const;
};

class Reader {
 public:
  explicit Reader(std::string_view message) : rest_(message) {}

  std::optional<Field> next();

 private:
  std::string_view rest_;
};

// The last field of that number, which is the one that counts unless the field is repeated.
std::optional<Field> find(std::string_view message, uint32_t number);

// A message under construction.
class Writer {
 public:
  void integer(uint32_t number, int64_t value);
  void real(uint32_t number, float value);
  void bytes(uint32_t number, std::string_view value);
  // Does not copy: the bytes must outlive this message and any that it is added to.
  void borrowed(uint32_t number, std::string_view value);
  void message(uint32_t number, const Writer& inner);
  // Fields that are already encoded.
  void fields(std::string_view encoded);

  uint64_t size() const { return size_; }
  std::string str() const;
  void write_to(File& file) const;

 private:
  using Piece = std::variant<std::string, std::string_view>;

  static std::string_view view(const Piece& piece);
  void varint(uint64_t value);
  void tag(uint32_t number, Type type);
  void borrow(std::string_view value);

  std::vector<Piece> pieces_;
  uint64_t size_ = 0;
};

}  // namespace burnish::wire
