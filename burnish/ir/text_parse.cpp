#include <algorithm>
#include <charconv>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/random.h"
#include "burnish/ir/text.h"
#include "burnish/ir/text_scanner.h"

namespace burnish {
namespace {

constexpr int kMaxNesting = 64;
// A few characters can ask for a filled or random tensor, so their total is capped.
constexpr int64_t kMaxGeneratedElements = int64_t{1} << 26;

template <typename T>
std::optional<T> to_number(std::string_view word) {
  T value{};
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return error == std::errc{} && stop == word.data() + word.size() ? std::optional(value)
                                                                   : std::nullopt;
}

uint64_t seed_of(std::string_view name) {
  uint64_t seed = 0;
  for (char c : name) seed = Random(seed + static_cast<unsigned char>(c)).next();
  return seed;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Model model() {
    model_.opsets[""] = kDefaultTextOpset;
    model_.graph = graph();
    if (!in_.at_end()) in_.fail_expecting("a statement");
    return std::move(model_);
  }

 private:
  template <typename T>
  T number() {
    const auto value = to_number<T>(in_.peek_word());
    if (!value) in_.fail_expecting(strf("a number of type {}", to_string(dtype_of<T>())));
    in_.word();
    return *value;
  }

  template <typename T>
  T element() {
    if constexpr (std::is_same_v<T, std::string>) {
      return in_.string();
    } else {
      return number<T>();
    }
  }

  template <typename T>
  std::vector<T> list_of() {
    std::vector<T> values;
    in_.expect('[');
    in_.list(']', [&] { values.push_back(element<T>()); });
    return values;
  }

  Dim dim() {
    if (in_.accept('?')) return {};
    if (!to_number<double>(in_.peek_word()) || in_.peek() > '9') return {.name = in_.name()};
    const auto size = to_number<int64_t>(in_.peek_word());
    if (!size || *size < 0) in_.fail_expecting("a size");
    return {.size = number<int64_t>()};
  }

  ValueInfo type(std::string name) {
    ValueInfo info{.name = std::move(name)};
    if (in_.accept_word("opaque")) {
      info.opaque_type = in_.string();
      return info;
    }
    const auto dtype = parse_dtype(in_.peek_word());
    if (!dtype) in_.fail_expecting("a type such as f32");
    in_.word();
    info.dtype = *dtype;
    if (in_.accept('[')) {
      info.shape.emplace();
      in_.list(']', [&] { info.shape->push_back(dim()); });
    }
    return info;
  }

  std::pair<DType, Shape> tensor_type() {
    TextScanner start = in_;
    const ValueInfo info = type("");
    const auto shape = fixed_shape(info);
    if (!shape || info.dtype == DType::undefined) {
      start.fail("a tensor needs a type and fixed sizes, such as f32[2,3] or f32[]");
    }
    double count = 1;
    for (int64_t size : *shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
    if (count > 0x1p48) start.fail(strf("the shape {} is too large", to_string(*shape)));
    return {info.dtype, *shape};
  }

  size_t reserve_generated(const Shape& shape) {
    generated_ += element_count(shape);
    if (generated_ > kMaxGeneratedElements) {
      in_.fail(strf("filled and random tensors have {} elements, over the limit of {}", generated_,
                    kMaxGeneratedElements));
    }
    return static_cast<size_t>(element_count(shape));
  }

  // A list with every element, or one number for all of them.
  template <typename T>
  std::vector<T> elements(const Shape& shape) {
    if (in_.peek() != '[' && std::is_arithmetic_v<T>) {
      const size_t count = reserve_generated(shape);
      return std::vector<T>(count, element<T>());
    }
    TextScanner start = in_;
    std::vector<T> values = list_of<T>();
    if (static_cast<int64_t>(values.size()) != element_count(shape)) {
      start.fail(strf("the shape {} needs {}, but the list has {}", to_string(shape),
                      counted(static_cast<uint64_t>(element_count(shape)), "value"),
                      values.size()));
    }
    return values;
  }

  Tensor tensor() {
    const auto [dtype, shape] = tensor_type();
    if (in_.peek_word() == "...") in_.fail("the values of this tensor were left out");
    if (dtype == DType::string) return Tensor::of_strings(shape, elements<std::string>(shape));
    if (dtype == DType::f64) return Tensor::of(shape, elements<double>(shape));
    if (dtype == DType::u64) return Tensor::of(shape, elements<uint64_t>(shape));
    if (is_float(dtype)) return Tensor::of(shape, elements<float>(shape)).cast(dtype);

    TextScanner start = in_;
    if (is_integer(dtype) || dtype == DType::boolean) {
      const std::vector<int64_t> values = elements<int64_t>(shape);
      Tensor narrow = Tensor::of(shape, values).cast(dtype);
      if (narrow.to_ints() != values) start.fail(strf("a value does not fit {}", to_string(dtype)));
      return narrow;
    }
    const std::string bytes = in_.string();
    if (bytes.size() != byte_count(dtype, shape)) {
      start.fail(strf("{}{} needs {}, but the string has {}", to_string(dtype), to_string(shape),
                      counted(byte_count(dtype, shape), "byte"), bytes.size()));
    }
    return Tensor::copy(dtype, shape, bytes.data());
  }

  Tensor random_tensor(const std::string& name) {
    TextScanner start = in_;
    const auto [dtype, shape] = tensor_type();
    if (!is_float(dtype) && !is_integer(dtype)) start.fail("random needs a float or integer type");
    std::vector<double> values(reserve_generated(shape));
    uint64_t seed = seed_of(name);
    double scale = 1;
    double mean = 0;
    const auto option = [&]<typename T>(std::string_view key, T& value) {
      if (!in_.accept_word(key)) return false;
      in_.expect('=');
      value = number<T>();
      return true;
    };
    while (!in_.peek_word().empty()) {
      if (!option("seed", seed) && !option("scale", scale) && !option("mean", mean)) {
        in_.fail_expecting("seed, scale or mean");
      }
    }
    Random random(seed);
    for (double& value : values) value = mean + scale * random.normal();
    return Tensor::of(shape, values).cast(dtype);
  }

  Attribute list_attribute() {
    TextScanner ahead = in_;
    ahead.expect('[');
    ahead.skip_lines();
    if (ahead.peek() == '"') return list_of<std::string>();
    bool whole = true;
    ahead.list(']', [&] { whole &= is_whole(ahead.word()); });
    if (whole) return list_of<int64_t>();
    return list_of<float>();
  }

  static bool is_whole(std::string_view word) {
    return word.find_first_not_of("-0123456789") == std::string_view::npos;
  }

  Attribute attribute() {
    if (in_.peek() == '"') return in_.string();
    if (in_.peek() == '[') return list_attribute();
    if (in_.peek() == '{') return subgraph();
    if (in_.accept_word("floats")) return list_of<float>();
    if (in_.accept_word("strings")) return list_of<std::string>();
    if (in_.accept_word("opaque")) return OpaqueAttribute{in_.string()};
    const std::string_view word = in_.peek_word();
    if (parse_dtype(word)) return tensor();
    if (!to_number<double>(word)) in_.fail_expecting("a number, string, list, tensor or graph");
    if (is_whole(word)) return number<int64_t>();
    return number<float>();
  }

  Subgraph subgraph() {
    if (++depth_ > kMaxNesting) in_.fail(strf("graphs nest more than {} deep", kMaxNesting));
    in_.expect('{');
    Subgraph body = std::make_shared<const Graph>(graph());
    in_.expect('}');
    --depth_;
    return body;
  }

  Node node(std::vector<std::string> outputs) {
    const bool quoted = in_.peek() == '"';
    Node node{.op = in_.name(), .outputs = std::move(outputs)};
    if (quoted && in_.accept(':')) {
      node.domain = std::exchange(node.op, in_.string());
    } else if (const size_t dot = node.op.rfind('.'); !quoted && dot != std::string::npos) {
      node.domain = node.op.substr(0, dot);
      node.op.erase(0, dot + 1);
    }
    model_.opsets.try_emplace(node.domain, 1);
    in_.expect('(');
    in_.list(')', [&] { node.inputs.push_back(in_.name()); });
    while (in_.peek() == '"' || !in_.peek_word().empty()) {
      TextScanner start = in_;
      const std::string key = in_.name();
      in_.expect('=');
      if (!node.attributes.emplace(key, attribute()).second) {
        start.fail(strf("the attribute '{}' is given twice", key));
      }
    }
    if (in_.accept('@')) node.name = in_.name();
    return node;
  }

  // Takes the word unless one of `marks` follows, which makes it an ordinary name.
  bool keyword(std::string_view word, std::string_view marks) {
    TextScanner ahead = in_;
    if (!ahead.accept_word(word) || marks.find(ahead.peek()) != std::string_view::npos)
      return false;
    in_ = ahead;
    return true;
  }

  void statement(Graph& graph) {
    if (depth_ == 0 && keyword("opset", "=,")) {
      const std::string domain = to_number<int64_t>(in_.peek_word()) ? "" : in_.name();
      model_.opsets[domain] = number<int64_t>();
      return;
    }
    if (keyword("output", "=,")) {
      do {
        std::string name = in_.name();
        graph.outputs.push_back(in_.peek_word().empty() ? ValueInfo{.name = name} : type(name));
      } while (in_.accept(','));
      return;
    }
    TextScanner start = in_;
    std::vector<std::string> names = {in_.name()};
    while (in_.accept(',')) names.push_back(in_.name());
    in_.expect('=');
    const auto define = [&](Tensor value) {
      if (!graph.constants.emplace(names[0], std::move(value)).second) {
        start.fail(strf("the constant '{}' is given twice", names[0]));
      }
    };
    const bool single = names.size() == 1;
    if (single && keyword("input", "(")) {
      graph.inputs.push_back(type(names[0]));
    } else if (single && keyword("const", "(")) {
      define(tensor());
    } else if (single && keyword("random", "(")) {
      define(random_tensor(names[0]));
    } else {
      graph.nodes.push_back(node(std::move(names)));
    }
  }

  Graph graph() {
    Graph graph{.name = depth_ == 0 ? "main" : "body"};
    while (!in_.at_end() && in_.peek() != '}') {
      if (in_.accept('\n') || in_.accept(';')) continue;
      statement(graph);
      if (!in_.at_end() && in_.peek() != '\n' && in_.peek() != ';' && in_.peek() != '}') {
        in_.fail_expecting("the end of the statement");
      }
    }
    return graph;
  }

  TextScanner in_;
  Model model_;
  int depth_ = 0;
  int64_t generated_ = 0;
};

}  // namespace

Model parse_text(std::string_view text) {
  Model model = Parser(text).model();
  // The oldest file versions that know the element types of these opsets.
  if (model.opset() >= 19) model.ir_version = 9;
  if (model.opset() >= 21) model.ir_version = 10;
  if (model.opset() >= 23) model.ir_version = 11;
  return model;
}

}  // namespace burnish
