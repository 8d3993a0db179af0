#include "burnish/passes/analysis/symbols.h"

#include <algorithm>
#include <iterator>

namespace burnish {
namespace {

constexpr size_t kMostOperands = 8;

int64_t rounded_down(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

// The symbols that all terms share.
Size common_factor(const Size& size) {
  Size::Monomial common = size.terms().begin()->first;
  for (const auto& [monomial, coefficient] : size.terms()) {
    Size::Monomial both;
    std::ranges::set_intersection(common, monomial, std::back_inserter(both), std::greater());
    common = std::move(both);
  }
  return {std::move(common), 1};
}

}  // namespace

Size Symbols::add(Symbol symbol) {
  if (!std::ranges::all_of(symbol.operands, &Size::is_known)) return Size::unknown();
  const auto id = static_cast<int>(symbols_.size());
  if (symbol.kind != Kind::free) {
    const auto [entry, is_new] = by_definition_.try_emplace({symbol.kind, symbol.operands}, id);
    if (!is_new) return resolved_symbol(entry->second);
  }
  symbols_.push_back(std::move(symbol));
  return Size::symbol(id);
}

void Symbols::note_length(const Size& size) {
  const Size constant = size.substituted([](int) { return 0; });
  if (const auto id = (size - constant).as_symbol())
    symbols_[*id].least = std::max(symbols_[*id].least, (1 - constant).fixed());
}

Sizes Symbols::operands_of(const Size& size, Kind kind) const {
  const auto id = size.as_symbol();
  return id && symbols_[*id].kind == kind ? symbols_[*id].operands : Sizes();
}

// With each symbol counted from its own least value, no term may be negative but the constant.
std::optional<int64_t> Symbols::least(const Size& size) const {
  if (const auto number = size.fixed()) return number;
  const Size shifted = size.substituted([&](int id) {
    const auto& own = symbols_[id].least;
    return own ? Size::symbol(id) + *own : Size::unknown();
  });
  const auto rises = [](const auto& term) { return term.first.empty() || term.second > 0; };
  if (!std::ranges::all_of(shifted.terms(), rises)) return std::nullopt;
  return shifted.substituted([](int) { return 0; }).fixed();
}

bool Symbols::at_most(const Size& a, const Size& b) {
  if (least(b - a) >= 0) return true;
  return std::ranges::any_of(operands_of(a, Kind::minimum),
                             [&](const Size& one) { return at_most(one, b); }) ||
         std::ranges::any_of(operands_of(b, Kind::maximum),
                             [&](const Size& one) { return at_most(a, one); });
}

Size Symbols::extreme(Kind kind, const Sizes& sizes) {
  Sizes kept;
  for (const Size& size : sizes) {
    if (!size.is_known()) return size;
    Sizes members = operands_of(size, kind);
    if (members.empty()) members = {size};
    for (const Size& member : members) {
      const auto beats = [&](const Size& a, const Size& b) {
        return kind == Kind::minimum ? at_most(a, b) : at_most(b, a);
      };
      if (std::ranges::any_of(kept, [&](const Size& one) { return beats(one, member); })) continue;
      std::erase_if(kept, [&](const Size& one) { return beats(member, one); });
      kept.push_back(member);
    }
  }
  if (kept.size() == 1) return kept[0];
  if (kept.size() > kMostOperands) return Size::unknown();
  std::ranges::sort(kept);
  std::optional<int64_t> bound = least(kept[0]);
  for (const Size& one : kept)
    bound = kind == Kind::minimum ? std::min(bound, least(one)) : std::max(bound, least(one));
  return add({kind, kept, bound});
}

Size Symbols::broadcast(const Size& a, const Size& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (at_most(2, a) && at_most(2, b)) equate(a, b);
  if (at_most(2, b)) return resolved(b);
  return at_most(2, a) ? a : maximum(a, b);
}

// Whole multiples of the divisor are taken out, so that equal quotients are spelled alike.
Size Symbols::floor_quotient(const Size& dividend, int64_t divisor) {
  if (!dividend.is_known()) return dividend;
  Size whole;
  for (const auto& [monomial, coefficient] : dividend.terms())
    whole = whole + Size(monomial, rounded_down(coefficient, divisor));
  const Size rest = dividend - whole * divisor;
  if (rest.fixed()) return whole;
  std::optional<int64_t> bound = least(rest);
  if (bound) bound = rounded_down(*bound, divisor);
  return whole + add({Kind::floor_quotient, {rest, divisor}, bound});
}

Size Symbols::whole_quotient(const Size& dividend, const Size& divisor) {
  if (auto exact = exact_quotient(dividend, divisor)) return *exact;
  return add({Kind::whole_quotient, {dividend, divisor}});
}

Size Symbols::resolved(const Size& size) {
  return size.substituted([&](int id) { return resolved_symbol(id); });
}

Size Symbols::resolved_symbol(int id) {
  // While it is worked out, a symbol stands for itself.
  const auto [entry, is_new] = resolved_.try_emplace(id, Size::symbol(id));
  if (!is_new) return entry->second;
  const Symbol symbol = symbols_[id];
  Sizes operands;
  for (const Size& operand : symbol.operands) operands.push_back(resolved(operand));
  Size result = Size::unknown();
  if (symbol.value) {
    result = resolved(*symbol.value);
  } else if (operands != symbol.operands) {
    result = symbol.kind == Kind::whole_quotient ? whole_quotient(operands[0], operands[1])
             : symbol.kind == Kind::floor_quotient
                 ? floor_quotient(operands[0], operands[1].fixed().value_or(1))
                 : extreme(symbol.kind, operands);
  }
  if (result.is_known()) entry->second = std::move(result);
  return entry->second;
}

void Symbols::learn(int id, const Size& value) {
  symbols_[id].value = value;
  resolved_.clear();
  if (const Symbol symbol = symbols_[id]; symbol.kind == Kind::whole_quotient)
    equate(symbol.operands[0], value * symbol.operands[1]);
}

// If a product of maxima equals that of one operand of each, each maximum is that operand.
bool Symbols::equate_maxima(const Size& large, const Size& small) {
  if (large.terms().size() != 1) return false;
  const auto& [monomial, coefficient] = *large.terms().begin();
  std::map<int, Size> chosen;
  Size rest = small;
  for (const int id : monomial) {
    Sizes candidates = operands_of(Size::symbol(id), Kind::maximum);
    candidates.insert(candidates.begin(), Size::symbol(id));
    const auto factor = std::ranges::find_if(candidates, [&](const Size& one) {
      return at_most(1, one) && exact_quotient(rest, one).has_value();
    });
    if (factor == candidates.end()) return false;
    rest = exact_quotient(rest, *factor).value_or(Size::unknown());
    if (factor != candidates.begin()) chosen[id] = *factor;
  }
  if (rest != coefficient) return false;
  for (const auto& [id, value] : chosen) learn(id, value);
  return true;
}

// Solves for the newest symbol, where that stands alone.
void Symbols::equate(const Size& a, const Size& b) {
  const Size left = resolved(a);
  const Size right = resolved(b);
  Size difference = left - right;
  if (difference.terms().empty() || equate_maxima(left, right) || equate_maxima(right, left))
    return;
  const Size common = common_factor(difference);
  if (!at_most(1, common)) return;
  difference = exact_quotient(difference, common).value_or(Size());
  if (difference.fixed()) return;
  const auto& [newest, coefficient] = *difference.terms().rbegin();
  if (newest.size() != 1 || symbols_[newest[0]].value) return;
  if (const auto value = exact_quotient(Size(newest, coefficient) - difference, coefficient))
    learn(newest[0], *value);
}

}  // namespace burnish
