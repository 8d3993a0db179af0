#include "burnish/base/format.h"
#include "burnish/ir/text.h"
#include "burnish/ir/text_scanner.h"

namespace burnish {
namespace {

template <typename T, typename Spell>
std::string joined(const std::vector<T>& items, std::string_view separator, const Spell& spell) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const T& item : items) parts.push_back(spell(item));
  return join(parts, separator);
}

template <typename T, typename Spell>
std::string list_text(const std::vector<T>& items, const Spell& spell) {
  return "[" + joined(items, ",", spell) + "]";
}

// The shortest digits that read back as the same value.
template <typename T>
std::string numbers_text(const std::vector<T>& values) {
  return list_text(values, [](T value) { return strf("{}", value); });
}

// An attribute's type shows in its spelling, so a whole float gets a fraction.
std::string float_text(float value) {
  const std::string text = strf("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string value_name(const std::string& name) { return name.empty() ? "_" : spell_name(name); }

std::string type_text(const ValueInfo& info) {
  if (!info.opaque_type.empty()) return "opaque " + quote(info.opaque_type);
  if (!info.shape) return to_string(info.dtype);
  return to_string(info.dtype) + list_text(*info.shape, [](const Dim& dim) -> std::string {
           if (dim.is_fixed()) return std::to_string(dim.size);
           return dim.name.empty() ? "?" : spell_name(dim.name);
         });
}

std::string elements_text(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return list_text(tensor.strings(), quote);
  if (dtype == DType::f64) return numbers_text(tensor.to_doubles());
  if (is_float(dtype)) return numbers_text(tensor.to_floats());
  if (dtype == DType::u64) {
    const std::vector<int64_t> bits = tensor.to_ints();
    return numbers_text(std::vector<uint64_t>(bits.begin(), bits.end()));
  }
  if (is_integer(dtype) || dtype == DType::boolean) return numbers_text(tensor.to_ints());
  return quote(tensor.bytes());
}

std::string operator_text(const Node& node) {
  std::string dotted = node.domain.empty() ? node.op : node.domain + "." + node.op;
  if (spell_name(dotted) == dotted && node.op.find('.') == std::string::npos) return dotted;
  return node.domain.empty() ? quote(node.op) : quote(node.domain) + ":" + quote(node.op);
}

struct Printer {
  const TextOptions& options;
  std::string indent;

  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(float value) const { return float_text(value); }
  std::string operator()(const std::string& value) const { return quote(value); }
  std::string operator()(const std::vector<int64_t>& values) const { return numbers_text(values); }
  std::string operator()(const std::vector<float>& values) const {
    return values.empty() ? "floats[]" : list_text(values, float_text);
  }
  std::string operator()(const std::vector<std::string>& values) const {
    return values.empty() ? "strings[]" : list_text(values, quote);
  }
  std::string operator()(const OpaqueAttribute& value) const {
    return "opaque " + (value.bytes.size() > options.max_elements ? "..." : quote(value.bytes));
  }
  std::string operator()(const Tensor& tensor) const {
    return describe(tensor) + " " +
           (tensor.size() > options.max_elements ? "..." : elements_text(tensor));
  }
  std::string operator()(const Subgraph& body) const {
    return "{\n" + Printer{options, indent + "  "}.graph_text(*body) + indent + "}";
  }

  std::string node_text(const Node& node) const {
    std::string text =
        strf("{} = {}({})", node.outputs.empty() ? "_" : joined(node.outputs, ", ", value_name),
             operator_text(node), joined(node.inputs, ", ", value_name));
    for (const auto& [key, value] : node.attributes) {
      text += " " + spell_name(key) + "=" + std::visit(*this, value);
    }
    if (options.node_names && !node.name.empty()) text += " @" + spell_name(node.name);
    return text;
  }

  std::string graph_text(const Graph& graph) const {
    std::string text;
    const auto line = [&](const std::string& statement) { text += indent + statement + "\n"; };
    for (const ValueInfo& input : graph.inputs) {
      line(spell_name(input.name) + " = input " + type_text(input));
    }
    for (const auto& [name, tensor] : graph.constants) {
      line(spell_name(name) + " = const " + (*this)(tensor));
    }
    for (const Node& node : graph.nodes) line(node_text(node));
    for (const ValueInfo& output : graph.outputs) {
      const std::string type = type_text(output);
      line("output " + spell_name(output.name) + (type == "undefined" ? "" : " " + type));
    }
    return text;
  }
};

}  // namespace

std::string to_text(const Model& model, const TextOptions& options) {
  std::string text;
  for (const auto& [domain, version] : model.opsets) {
    if (!domain.empty()) {
      text += strf("opset {} {}\n", spell_name(domain), version);
    } else if (version != kDefaultTextOpset) {
      text += strf("opset {}\n", version);
    }
  }
  return text + Printer{options, ""}.graph_text(model.graph);
}

}  // namespace burnish
