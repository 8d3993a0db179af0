// Each operation may have a syntax of its own, but nearly all are a line of operands, words and
// attributes, then types. So one loop collects those, and knows only the forms that hold regions.

#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/xla/module.h"

namespace burnish::xla {
namespace {

constexpr int kDeepestNesting = 32;
constexpr int64_t kMostResults = 100'000;

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("_.$#").find(letter) != std::string_view::npos;
}

void add_attribute(Op& op, std::string_view key, std::string_view value, int depth = 0) {
  op.attributes.emplace(key, value);
  if (depth == kDeepestNesting || !(value.starts_with('{') || value.starts_with('#'))) return;
  for (std::string_view item : split_list(inside(value))) {
    const size_t equals = find_outside(item, 0, "=");
    if (equals == item.size()) continue;
    add_attribute(op, trimmed(item.substr(0, equals)), trimmed(item.substr(equals + 1)), depth + 1);
  }
}

// "%arg0: tensor<f32> {attributes} loc(...), ..."
std::vector<Argument> parse_arguments(std::string_view list) {
  std::vector<Argument> arguments;
  for (std::string_view item : split_list(list)) {
    const size_t colon = item.find(':');
    if (colon == std::string_view::npos) throw InputError("an argument has no type");
    Argument& argument = arguments.emplace_back();
    argument.name = trimmed(item.substr(0, colon));
    argument.type = parse_type(item.substr(colon + 1));
    for (size_t at = colon; (at = find_outside(item, at + 1, " ")) < item.size();) {
      if (item.substr(at).starts_with(" loc(")) argument.location = inside(item.substr(at));
    }
  }
  return arguments;
}

// What follows the arrow, or else all of it, without parentheses.
std::vector<std::string_view> result_list(std::string_view types) {
  const size_t arrow = find_outside(types, 0, "-");
  if (types.substr(arrow).starts_with("->")) types = trimmed(types.substr(arrow + 2));
  return split_list(types.starts_with('(') ? inside(types) : types);
}

// A reducer in the short syntax has a pair of arguments for each input.
std::vector<Argument> without_pairs(std::vector<Argument> pairs) {
  std::vector<Argument> arguments;
  for (size_t side : {0U, 1U}) {
    for (size_t i = side; i < pairs.size(); i += 2) arguments.push_back(std::move(pairs[i]));
  }
  return arguments;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), module_{text} {}

  Module parse() {
    try {
      take("\xef\xbb\xbf");
      while (skip_space(), at_ < text_.size()) {
        if (peek() == '#') {
          alias();
        } else {
          operation(0);
        }
      }
    } catch (const InputError& error) {
      const auto line = std::ranges::count(text_.substr(0, at_), '\n') + 1;
      throw InputError(
          strf("line {} is not StableHLO text: {}.\nExport the model again, and save "
               "what mlir_module() returns.",
               line, error.what()));
    }
    return std::move(module_);
  }

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  void skip_blanks() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\r') ++at_;
    if (text_.substr(at_).starts_with("//")) at_ = std::min(text_.find('\n', at_), text_.size());
  }

  void skip_space() {
    while (skip_blanks(), peek() == '\n') ++at_;
  }

  bool take(std::string_view wanted) {
    skip_blanks();
    if (!text_.substr(at_).starts_with(wanted)) return false;
    at_ += wanted.size();
    return true;
  }

  bool take_on_any_line(std::string_view wanted) {
    const size_t start = at_;
    skip_space();
    if (take(wanted)) return true;
    at_ = start;
    return false;
  }

  void expect(std::string_view wanted) {
    if (!take_on_any_line(wanted)) throw InputError(strf("'{}' is missing", wanted));
  }

  std::string_view up_to(size_t end) {
    const size_t start = std::exchange(at_, end);
    return trimmed(text_.substr(start, end - start));
  }

  std::string_view group() { return up_to(after_group(text_, at_)); }

  // A string without its quotes, or a name with its "%".
  std::string_view word() {
    skip_blanks();
    if (peek() == '"') return inside(group());
    size_t end = at_ + (peek() == '%' ? 1 : 0);
    while (end < text_.size() && is_name_letter(text_[end])) ++end;
    if (end == at_) throw InputError(at_ == text_.size() ? "it ends early" : "a name is missing");
    return up_to(end);
  }

  void alias() {
    const std::string_view name = word();
    expect("=");
    const std::string_view value = up_to(find_outside(text_, at_, "\n"));
    if (value.starts_with("loc(")) module_.locations[name] = inside(value);
  }

  // After its opening brace.
  Region region(std::vector<Argument> arguments, int depth) {
    if (depth == kDeepestNesting) throw InputError("regions are nested too deeply");
    Region region{std::move(arguments)};
    if (take_on_any_line("^")) {
      word();
      if (peek() == '(') region.arguments = parse_arguments(inside(group()));
      expect(":");
    }
    while (!take_on_any_line("}")) region.ops.push_back(operation(depth + 1));
    return region;
  }

  // The brace of a body ends its line; those of attributes before it do not.
  std::string_view header() {
    const size_t start = at_;
    while (at_ = find_outside(text_, at_, "{"), peek() == '{') {
      const size_t brace = at_++;
      if (skip_blanks(), peek() == '\n') return trimmed(text_.substr(start, brace - start));
      at_ = after_group(text_, brace);
    }
    throw InputError("a body is missing");
  }

  void function(int depth) {
    while (!take("@")) word();
    const std::string_view name = word();
    auto arguments = parse_arguments(inside(group()));
    const std::string_view rest = header();
    module_.functions[name] = {region(std::move(arguments), depth), result_list(rest)};
  }

  void results(Op& op) {
    if (peek() != '%') return;
    do {
      const std::string name(word());
      if (!take(":")) {
        op.results.push_back(name);
        continue;
      }
      const int64_t count = std::min(parse_ints(word()).at(0), kMostResults);
      for (int64_t i = 0; i < count; ++i) op.results.push_back(strf("{}#{}", name, i));
    } while (take(","));
    expect("=");
  }

  void types(Op& op) {
    size_t end = at_;
    while ((end = find_outside(text_, end, " \n")) < text_.size() && text_[end] == ' ' &&
           !text_.substr(end).starts_with(" loc(")) {
      ++end;
    }
    const auto list = result_list(up_to(end));
    const size_t count = std::min(list.size(), op.results.size());
    for (std::string_view type : std::span(list).last(count)) op.types.push_back(parse_type(type));
  }

  void named_piece(Op& op) {
    const std::string_view name = word();
    if (name == "loc" && peek() == '(') {
      op.location = inside(group());
    } else if (name.starts_with("dense") && peek() == '<') {
      op.attributes["value"] = {name.data(), name.size() + group().size()};
    } else if (name == "init" && take(":")) {
      return;
    } else if (take("=")) {
      skip_blanks();
      const size_t start = peek() == '{' ? after_group(text_, at_) : at_;
      add_attribute(op, name, up_to(find_outside(text_, start, ",:{\n")));
    } else {
      op.words.push_back(name);
    }
  }

  // Returns false at the end of the line.
  bool piece(Op& op, std::vector<Argument>& carried, int depth) {
    skip_blanks();
    if (at_ == text_.size() || peek() == '\n' || peek() == '}') return false;
    if (take("({")) {
      do {
        op.regions.push_back(region({}, depth));
      } while (take_on_any_line(",") && (expect("{"), true));
    } else if (peek() == '%') {
      const std::string name(word());
      if (take("=")) {
        carried.push_back({name});
      } else {
        op.operands.push_back(name);
      }
    } else if (peek() == '{' || peek() == '<') {
      const std::string_view text = group();
      add_attribute(op, "{", text.starts_with('<') ? inside(text) : text);
    } else if (peek() == '[') {
      op.attributes[""] = group();
    } else if (take(":")) {
      types(op);
    } else if (!take("(") && !take(")") && !take(",") && !take("@")) {
      named_piece(op);
    }
    return true;
  }

  void short_regions(Op& op, const std::vector<Argument>& carried, int depth) {
    if (op.name == "while") {
      for (std::string_view part : {"cond", "do"}) {
        expect(part);
        expect("{");
        op.regions.push_back(region(carried, depth));
      }
    } else if (op.words.size() > 1 && op.words[0] == "applies") {
      const std::string_view applied = op.words[1].substr(op.words[1].find('.') + 1);
      op.regions.push_back(
          {{{"%a"}, {"%b"}},
           {{.name = std::string(applied), .results = {"%c"}, .operands = {"%a", "%b"}},
            {.name = "return", .operands = {"%c"}}}});
    } else {
      expect("reducer");
      std::vector<Argument> pairs;
      while (skip_blanks(), peek() == '(') {
        std::ranges::move(parse_arguments(inside(group())), std::back_inserter(pairs));
      }
      expect("{");
      op.regions.push_back(region(without_pairs(std::move(pairs)), depth));
      std::vector<std::string> operands;
      for (size_t side : {0U, 1U}) {
        for (size_t i = side; i < op.operands.size(); i += 2) operands.push_back(op.operands[i]);
      }
      op.operands = std::move(operands);
    }
  }

  Op operation(int depth) {
    skip_space();
    Op op{.offset = at_};
    results(op);
    const bool generic = (skip_blanks(), peek() == '"');
    op.name = word();
    for (std::string_view prefix : {"stablehlo.", "func.", "builtin."}) {
      if (op.name.starts_with(prefix)) op.name.erase(0, prefix.size());
    }
    if (!generic && op.name == "func") function(depth);
    if (!generic && op.name == "module") {
      header();
      region({}, depth);
    }
    std::vector<Argument> carried;
    while (piece(op, carried, depth)) {
    }
    if (!generic && (op.name == "while" || op.name == "reduce")) {
      short_regions(op, carried, depth);
      while (piece(op, carried, depth)) {
      }
    }
    if (generic && op.name == "func" && !op.regions.empty()) {
      module_.functions[op.symbol("sym_name")] = {std::move(op.regions.front()),
                                                  result_list(op.text("function_type"))};
    }
    op.types.resize(op.results.size());
    return op;
  }

  std::string_view text_;
  size_t at_ = 0;
  Module module_;
};

}  // namespace

Module parse_module(std::string_view text) { return Parser(text).parse(); }

}  // namespace burnish::xla
