#include "cli/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::cli {
namespace {

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// A finite number that is not negative, and the unit after it.
struct Quantity {
  double value = 0;
  std::string_view unit;
};

std::optional<Quantity> parse_quantity(std::string_view text) {
  text = trimmed(text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  return Quantity{value, trimmed(text.substr(static_cast<size_t>(end - text.data())))};
}

// Shifts the decimal point, since 0.7 / 100 is not the double nearest to 0.007.
double hundredth(double value) {
  return parse_quantity(strf("{:.14e}", value / 100)).value().value;
}

std::optional<Shape> sizes_in(std::string_view text) {
  Shape sizes;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    const auto [next, error] = std::from_chars(at, end, sizes.emplace_back());
    if (error != std::errc() || sizes.back() < 1) return std::nullopt;
    if (next == end) return sizes;
    if (*next != 'x' && *next != ',') return std::nullopt;
    at = next;
  }
}

template <typename Text>
Text parse_text(std::string_view /*option*/, std::string_view text) {
  return Text(text);
}

bool parse_switch(std::string_view option, std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  throw InputError(strf("{} is '{}'.\nWrite true or false.", option, text));
}

template <typename Whole>
Whole parse_whole(std::string_view option, std::string_view text) {
  Whole value = 0;
  const std::string_view digits = trimmed(text);
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc() && end == digits.data() + digits.size()) return value;
  throw InputError(strf("{} '{}' is not a whole number{}.\nWrite it in digits, such as 8.", option,
                        text,
                        error == std::errc::result_out_of_range ? " that fits"
                        : std::is_signed_v<Whole>               ? ""
                                                                : " from 0"));
}

double parse_number(std::string_view option, std::string_view text) {
  text = trimmed(text);
  const bool negative = text.starts_with('-');
  auto number = parse_quantity(text.substr(negative ? 1 : 0));
  if (number && number->unit.starts_with('/')) {
    const double numerator = number->value;
    number = parse_quantity(number->unit.substr(1));
    if (number) number->value = numerator / number->value;
  }
  if (number && number->unit.empty()) return negative ? -number->value : number->value;
  throw InputError(strf("{} '{}' is not a number.\nWrite it as 0.5, 1e-3 or 1/255.", option, text));
}

double parse_share(std::string_view option, std::string_view text) {
  const auto share = parse_quantity(text);
  if (share && share->value < 100) {
    if (share->unit == "%") return hundredth(share->value);
    if (share->unit.empty() && share->value < 1) return share->value;
    if (share->unit.empty()) {
      throw InputError(strf("{} {} would {} {:g}%.\nWrite {:g}% or {}.", option, trimmed(text),
                            option.ends_with("drop") ? "allow a drop of" : "mean",
                            100 * share->value, share->value, hundredth(share->value)));
    }
  }
  throw InputError(
      strf("{} '{}' is not a share from 0 to under 100%.\nWrite it as 1% or 0.01.", option, text));
}

double parse_duration(std::string_view option, std::string_view text) {
  if (const auto time = parse_quantity(text); time && time->value > 0) {
    if (time->unit.empty() || time->unit == "s") return time->value;
    if (time->unit == "m" || time->unit == "min") return 60 * time->value;
    if (time->unit == "h") return 3600 * time->value;
  }
  throw InputError(
      strf("{} '{}' is not a time above zero.\nWrite it as 90s, 10m or 1h.", option, text));
}

double parse_latency(std::string_view option, std::string_view text) {
  if (const auto time = parse_quantity(text); time && time->value > 0) {
    if (time->unit == "ms") return time->value / 1e3;
    if (time->unit == "s") return time->value;
  }
  throw InputError(strf("{} '{}' is not a time above zero, in ms or s.\nWrite it as 50ms or 0.05s.",
                        option, text));
}

uint64_t parse_bytes(std::string_view option, std::string_view text) {
  const auto size = parse_quantity(text);
  if (size && size->value == 0) return 0;
  double factor = 1;
  for (const std::string_view unit : {"B", "kB", "MB", "GB", "TB"}) {
    const auto lower = [](char letter) { return letter | ' '; };
    if (size && std::ranges::equal(size->unit, unit, {}, lower, lower) &&
        size->value * factor < 1e18)
      return static_cast<uint64_t>(size->value * factor);
    factor *= 1e3;
  }
  throw InputError(
      strf("{} '{}' is not a size with a unit.\nWrite it as 500MB or 20GB, or 0.", option, text));
}

double parse_ratio(std::string_view option, std::string_view text) {
  const auto ratio = parse_quantity(text);
  if (ratio && ratio->value > 0 && (ratio->unit.empty() || ratio->unit == "x")) return ratio->value;
  throw InputError(strf("{} '{}' is not a ratio above zero.\nWrite it as 1.5.", option, text));
}

Shape parse_sizes(std::string_view option, std::string_view text) {
  if (const auto sizes = sizes_in(text)) return *sizes;
  throw InputError(strf("{} '{}' is not a size.\nWrite it as 224 or 256x192.", option, text));
}

std::vector<double> parse_numbers(std::string_view option, std::string_view text) {
  std::vector<double> numbers;
  for (const auto part : split_at_commas(text)) numbers.push_back(parse_number(option, part));
  return numbers;
}

std::pair<std::string, Shape> parse_named_shape(std::string_view option, std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals != 0 && equals != std::string_view::npos) {
    if (const auto shape = sizes_in(text.substr(equals + 1))) {
      return {std::string(text.substr(0, equals)), *shape};
    }
  }
  throw InputError(strf("{} '{}' is not an input's name and sizes.\nWrite it as NAME=1x3x224x224.",
                        option, text));
}

std::pair<std::string, Widths> parse_layer_widths(std::string_view option, std::string_view text) {
  const size_t equals = text.rfind('=');
  const bool named = equals != 0 && equals != std::string_view::npos;
  const auto bits = named ? sizes_in(text.substr(equals + 1)) : std::nullopt;
  if (!bits || bits->size() > 2 || !std::in_range<int>(bits->front() | bits->back())) {
    throw InputError(
        strf("{} '{}' is not a layer and its widths.\nWrite first=8, or NAME=8x4 for activations "
             "by weights.",
             option, text));
  }
  return {std::string(text.substr(0, equals)),
          {static_cast<int>(bits->front()), static_cast<int>(bits->back())}};
}

std::pair<std::string, fs::path> parse_library(std::string_view option, std::string_view text) {
  const size_t equals = text.find('=');
  const std::string runtime(text.substr(0, equals));
  if (equals == std::string_view::npos || std::ranges::count(library_names(), runtime) == 0) {
    throw InputError(strf(
        "{} '{}' does not name a runtime and its library.\nWrite RUNTIME=PATH, with one of {}.",
        option, text, quoted_list(library_names())));
  }
  const fs::path path = text.substr(equals + 1);
  if (std::error_code error; !fs::exists(path, error)) {
    throw InputError(strf("{}: '{}' does not exist.\nGive the path of {}'s shared library.", option,
                          path.string(), runtime));
  }
  return {runtime, fs::absolute(path)};
}

}  // namespace

const Kind<bool> kSwitch{parse_switch, {"True or False"}};
const Kind<int> kWhole{parse_whole<int>, {"a whole number"}};
const Kind<int> kWholes{parse_whole<int>, {"a whole number, or a list of them"}};
const Kind<uint64_t> kSeed{parse_whole<uint64_t>, {"a whole number from 0"}};
const Kind<double> kNumber{parse_number, {"a number"}};
const Kind<std::vector<double>> kNumbers{parse_numbers, {"a number, or one for each channel"}};
const Kind<Shape> kSizes{parse_sizes, {"a size, or a height and a width"}};
const Kind<double> kShare{parse_share, {"a share", Parses::all}};
const Kind<double> kRatio{parse_ratio, {"a number", Parses::strings}};
const Kind<double> kDuration{parse_duration, {"a number of seconds", Parses::all}};
const Kind<double> kLatency{parse_latency, {"a number of seconds", Parses::strings}};
const Kind<uint64_t> kBytes{parse_bytes, {"a number of bytes", Parses::strings}};
const Kind<std::string> kName{parse_text<std::string>, {"a name"}};
const Kind<std::string> kNames{parse_text<std::string>, {"a name, or a list of them"}};
const Kind<std::string> kMetric{parse_text<std::string>, {"a name or a function"}};
const Kind<std::string> kModel{parse_text<std::string>, {.refers = Refers::to_model}};
const Kind<fs::path> kPath{parse_text<fs::path>, {.wanted = "a path", .refers = Refers::to_path}};
const Kind<fs::path> kFileName{parse_text<fs::path>, {"a path"}};
const Kind<std::pair<std::string, Shape>> kNamedShape{parse_named_shape,
                                                      {"a dict from names to sizes"}};
const Kind<std::pair<std::string, Widths>> kLayerBits{parse_layer_widths,
                                                      {"a dict from names to a width or two"}};
const Kind<std::pair<std::string, fs::path>> kLibrary{parse_library};

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at <= text.size(); at += parts.back().size() + 1)
    parts.push_back(text.substr(at, text.find(',', at) - at));
  return parts;
}

}  // namespace burnish::cli
