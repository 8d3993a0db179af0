#include "burnish/passes/analysis/size.h"

#include <algorithm>
#include <iterator>

namespace burnish {
namespace {

constexpr size_t kMostTerms = 64;
constexpr size_t kHighestDegree = 16;

}  // namespace

Size::Size(Monomial monomial, int64_t coefficient) {
  if (coefficient != 0) terms_.emplace(std::move(monomial), coefficient);
}

Size Size::unknown() {
  Size size;
  size.known_ = false;
  return size;
}

std::optional<int64_t> Size::fixed() const {
  if (!known_) return std::nullopt;
  if (terms_.empty()) return 0;
  const auto& [monomial, coefficient] = *terms_.rbegin();
  return monomial.empty() ? std::optional(coefficient) : std::nullopt;
}

std::optional<int> Size::as_symbol() const {
  if (terms_.size() != 1) return std::nullopt;
  const auto& [monomial, coefficient] = *terms_.begin();
  return monomial.size() == 1 && coefficient == 1 ? std::optional(monomial[0]) : std::nullopt;
}

Size Size::substituted(const std::function<Size(int symbol)>& value_of) const {
  if (!known_ || fixed()) return *this;
  Size sum;
  for (const auto& [monomial, coefficient] : terms_) {
    Size term = coefficient;
    for (const int symbol : monomial) term = term * value_of(symbol);
    sum = sum + term;
  }
  return sum;
}

Size operator+(Size a, const Size& b) {
  if (!a.known_ || !b.known_) return Size::unknown();
  for (const auto& [monomial, coefficient] : b.terms_) {
    int64_t& sum = a.terms_[monomial];
    if (__builtin_add_overflow(sum, coefficient, &sum)) return Size::unknown();
    if (sum == 0) a.terms_.erase(monomial);
  }
  return a.terms_.size() > kMostTerms ? Size::unknown() : a;
}

Size operator*(const Size& a, const Size& b) {
  if (!a.known_ || !b.known_) return Size::unknown();
  Size sum;
  for (const auto& [left, factor] : a.terms_) {
    for (const auto& [right, other] : b.terms_) {
      Size::Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both), std::greater());
      int64_t coefficient = 0;
      if (both.size() > kHighestDegree || __builtin_mul_overflow(factor, other, &coefficient))
        return Size::unknown();
      sum = std::move(sum) + Size(std::move(both), coefficient);
    }
  }
  return sum;
}

Size product_of(std::span<const Size> sizes) {
  Size product = 1;
  for (const Size& size : sizes) product = product * size;
  return product;
}

// Long division, by the leading terms.
std::optional<Size> exact_quotient(Size dividend, const Size& divisor) {
  if (divisor.terms().empty()) return std::nullopt;
  const auto& [lead, factor] = *divisor.terms().rbegin();
  Size quotient;
  while (!dividend.terms().empty() && quotient.is_known()) {
    const auto& [monomial, coefficient] = *dividend.terms().rbegin();
    if (coefficient == INT64_MIN || coefficient % factor != 0 ||
        !std::ranges::includes(monomial, lead, std::greater())) {
      return std::nullopt;
    }
    Size::Monomial rest;
    std::ranges::set_difference(monomial, lead, std::back_inserter(rest), std::greater());
    const Size term(std::move(rest), coefficient / factor);
    quotient = quotient + term;
    dividend = dividend - term * divisor;
  }
  return dividend.is_known() && quotient.is_known() ? std::optional(quotient) : std::nullopt;
}

}  // namespace burnish
