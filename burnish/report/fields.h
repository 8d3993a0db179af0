#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "burnish/runtime/json.h"

// A type's JSON form is one function, `list_fields(const Fields&, T&)`, which writes and reads it.

namespace burnish {

// With each text and key filtered, and null for each number that is not finite.
Json sanitized(const Json& json, std::string (*filter)(std::string_view));

// Null for no value, zero, or an empty text or list.
template <typename T>
Json or_null(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? Json(*value) : Json();
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value == 0 ? Json() : Json(value);
  } else {
    return value.empty() ? Json() : Json(value);
  }
}

// One JSON object that is being written or read. Reading throws Json::exception for a key that is
// missing or has the wrong type, and ignores keys that are not listed.
class Fields {
 public:
  Json* to = nullptr;
  const Json* from = nullptr;
  bool may_lack = false;

  bool reading() const { return from != nullptr; }
  // For keys that earlier versions did not write. An absent one leaves its value as it is.
  Fields if_present() const { return {to, from, true}; }
  // Of the object under a key. They are valid until this one's next key.
  Fields object(const char* key) const;
  // Whether to list a key that is written only if it `is_set`.
  bool has(const char* key, bool is_set) const { return from ? from->contains(key) : is_set; }

  template <typename T>
  void operator()(const char* key, T& value) const {
    if (to) (*to)[key] = value;
    if (const Json* stored = find(key)) read(*stored, value);
  }
  // In the form of or_null().
  template <typename T>
  void nullable(const char* key, T& value) const {
    if (to) (*to)[key] = or_null(value);
    if (const Json* stored = find(key); stored && !stored->is_null()) read(*stored, value);
  }
  void milliseconds(const char* key, std::optional<double>& seconds) const;
  void milliseconds(const char* key, double& seconds) const;

 private:
  const Json* find(const char* key) const;

  // A null number is one that was not finite.
  template <typename T>
  static void read(const Json& json, T& value) {
    if constexpr (std::is_same_v<T, double>) {
      value = json.is_null() ? NAN : json.get<double>();
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
      for (const Json& item : json) read(item, value.emplace_back());
    } else if constexpr (std::is_same_v<T, std::map<std::string, double>>) {
      for (const auto& item : json.items()) read(item.value(), value[item.key()]);
    } else if constexpr (requires { value.has_value(); }) {
      read(json, value.emplace());
    } else {
      json.get_to(value);
    }
  }
};

template <typename T>
concept HasFields = requires(const Fields& fields, T& value) { list_fields(fields, value); };

// On a copy, so that a list may assign to its members whichever way it runs.
template <HasFields T>
void to_json(Json& json, const T& value) {
  T copy = value;
  list_fields(Fields{.to = &json}, copy);
}

template <HasFields T>
void from_json(const Json& json, T& value) {
  list_fields(Fields{.from = &json}, value);
}

}  // namespace burnish
