#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace burnish {

// An integer that may change from call to call: a polynomial in numbered symbols. Two known ones
// compare equal only if they are equal in every call.
class Size {
 public:
  using Monomial = std::vector<int>;  // its symbols, the newest first
  using Terms = std::map<Monomial, int64_t>;

  Size(int64_t number = 0) : Size({}, number) {}  // NOLINT(google-explicit-constructor)
  Size(Monomial monomial, int64_t coefficient);
  static Size symbol(int id) { return {Monomial{id}, 1}; }
  // Also the result of arithmetic that overflows, or grows too long.
  static Size unknown();

  bool is_known() const { return known_; }
  // Its value, if that is the same in every call.
  std::optional<int64_t> fixed() const;
  // The symbol, if it is one and no more.
  std::optional<int> as_symbol() const;
  // None has the coefficient 0. The last holds the newest symbol.
  const Terms& terms() const { return terms_; }
  Size substituted(const std::function<Size(int symbol)>& value_of) const;

  friend Size operator+(Size a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  // The order is only for containers.
  auto operator<=>(const Size&) const = default;

 private:
  Terms terms_;
  bool known_ = true;
};

using Sizes = std::vector<Size>;

Size product_of(std::span<const Size> sizes);
// Nothing unless the one is a whole multiple of the other in every call.
std::optional<Size> exact_quotient(Size dividend, const Size& divisor);

}  // namespace burnish
