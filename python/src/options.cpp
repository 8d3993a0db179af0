// The rows of cli/options.h, as keyword arguments.

#include "burnish/base/format.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

template <typename T>
concept Named = requires { typename T::value_type::second_type; };

// A lone item stands for a list of one.
template <typename T>
bool from_python(nb::handle value, T& member) {
  if constexpr (std::is_same_v<T, Widths>) {
    std::vector<int> bits;
    if (!from_python(value, bits) || bits.empty() || bits.size() > 2) return false;
    member = {bits.front(), bits.back()};
    return true;
  } else if constexpr (Named<T>) {
    if (!nb::hasattr(value, "items")) return false;
    for (const nb::handle item : value.attr("items")()) {
      std::pair<std::string, typename T::value_type::second_type> own;
      if (!from_python(item[0], own.first) || !from_python(item[1], own.second)) return false;
      member.insert(member.end(), own);
    }
    return true;
  } else {
    return nb::try_cast(value, member) || nb::try_cast(nb::make_tuple(value), member);
  }
}

// An empty value is one that was not given.
template <typename T>
nb::object to_python(const T& member) {
  if constexpr (requires { member.empty(); }) {
    if (member.empty()) return nb::none();
  }
  if constexpr (std::is_same_v<T, Widths>) {
    return nb::make_tuple(member.activations, member.weights);
  } else if constexpr (Named<T>) {
    nb::dict items;
    for (const auto& [name, value] : member) items[to_str(name)] = to_python(value);
    return items;
  } else {
    return nb::cast(member);
  }
}

const cli::Option::Member& member_of(const cli::Option& option) {
  if (!option.member) throw InternalError(strf("Python cannot set {}.", option.flags));
  return *option.member;
}

}  // namespace

void read_keywords(const cli::Options& options, const nb::dict& keywords) {
  for (const cli::Option& option : options) {
    const nb::object value = keywords.get(option.keyword.c_str(), nb::none());
    if (value.is_none()) continue;
    const cli::Parses parses = option.traits.parses;
    if (parses == cli::Parses::all ||
        (parses == cli::Parses::strings && nb::isinstance<nb::str>(value))) {
      option.parse(option.keyword, nb::str(value).c_str());
    } else if (!std::visit([&](auto* own) { return from_python(value, *own); },
                           member_of(option))) {
      throw InputError(strf("{}={} is not {}.\nGive one, or None for the default.", option.keyword,
                            nb::repr(value).c_str(), option.traits.wanted));
    }
  }
}

nb::dict to_keywords(const cli::Options& options) {
  nb::dict keywords;
  for (const cli::Option& option : options) {
    keywords[option.keyword.c_str()] =
        std::visit([](const auto* own) { return to_python(*own); }, member_of(option));
  }
  return keywords;
}

}  // namespace burnish::python
