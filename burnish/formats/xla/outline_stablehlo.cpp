#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/xla/interface.h"
#include "burnish/formats/xla/outline.h"

namespace burnish {
namespace xla {
namespace {

ValueInfo typed(std::string name, const Type& type) {
  DType dtype = type.dtype;
  if (type.element.starts_with("f8")) dtype = DType::f8e4m3fn;
  for (const auto& [element, other] : {std::pair("i4", DType::i4),
                                       {"ui4", DType::u4},
                                       {"i2", DType::i2},
                                       {"ui2", DType::u2},
                                       {"f4E2M1FN", DType::f4e2m1},
                                       {"complex<f32>", DType::c64},
                                       {"complex<f64>", DType::c128}}) {
    if (type.element == element) dtype = other;
  }
  return {std::move(name), dtype, fixed_dims(type.shape)};
}

std::string opcode_of(std::string name) {
  if (name == "dot_general") return "dot";
  if (name == "dynamic_conv") return "convolution";
  if (name == "broadcast_in_dim") return "broadcast";
  if (name == "case" || name == "if") return "conditional";
  if (name == "composite") return "call";
  std::ranges::replace(name, '_', '-');
  return name;
}

int64_t position_of(std::string_view item, const std::vector<std::string_view>& layout) {
  return std::ranges::find(layout, item) - layout.begin();
}

// The layouts are written as "[b, 0, f]x[0, i, o]->[b, 0, f]".
void add_convolution(const Op& op, Attributes& attributes) {
  std::string_view text = op.text("dim_numbers", "dimension_numbers");
  std::vector<std::vector<std::string_view>> layouts;
  while (layouts.size() < 3) {
    text.remove_prefix(std::min(text.find('['), text.size()));
    if (text.empty()) throw std::out_of_range("layout");
    layouts.push_back(split_list(inside(text)));
    text.remove_prefix(after_group(text, 0));
  }
  const Ints dilations = op.ints("lhs_dilate", "lhs_dilation");
  Ints from;
  Ints to;
  for (size_t i = 0; i < dilations.size(); ++i) {
    if (dilations[i] <= 1) continue;
    from.push_back(position_of(std::to_string(i), layouts[0]));
    to.push_back(position_of(std::to_string(i), layouts[2]));
  }
  attributes["filter_axis"] = position_of("o", layouts[1]);
  attributes["dilated_input_axes"] = from;
  attributes["dilated_output_axes"] = to;
}

Attributes attributes_of(const Op& op, const std::string& opcode) {
  Attributes attributes;
  if (opcode == "custom-call") attributes["target"] = std::string(op.symbol("call_target_name"));
  if (opcode == "convolution") add_convolution(op, attributes);
  if (op.name == "dot_general") {
    const std::string_view both = op.text("contracting_dims");
    attributes["contracting"] =
        both.empty() ? op.ints("lhs_contracting_dimensions") : parse_ints(inside(both));
  }
  if (opcode == "compare") {
    const std::string_view direction = op.symbol("comparison_direction");
    if (direction == "LT" || direction.ends_with(" LT>")) attributes["direction"] = "LT";
  }
  if (opcode == "constant" && op.types.at(0).shape.empty() && is_integer(op.types[0].dtype)) {
    const std::string_view value = op.text("value", "");
    if (value.starts_with("dense<")) {
      attributes["integer"] = parse_dense(value, op.types[0]).to_ints().at(0);
    }
  }
  return attributes;
}

void add_operands(const Region& region, std::set<std::string>& read) {
  for (const Op& op : region.ops) {
    read.insert(op.operands.begin(), op.operands.end());
    for (const Region& inner : op.regions) add_operands(inner, read);
  }
}

class Outliner {
 public:
  explicit Outliner(const Module& module) : module_(module) {}

  // Also returns how deeply its bodies nest. A loop's regions take `states`, and need not say so.
  std::pair<Graph, int> outline(const Region& region, const std::vector<Type>& states = {}) {
    if (++open_ > kDeepestOutline) refuse_depth();
    Graph graph;
    std::map<std::string, ValueInfo> types;
    for (const Argument& argument : region.arguments) {
      const Type& type = states.empty() ? argument.type : states.at(graph.inputs.size());
      graph.inputs.push_back(types[argument.name] = typed(argument.name, type));
    }
    int depth = 0;
    for (const Op& op : region.ops) {
      Node node{opcode_of(op.name),
                op.operands,
                op.results,
                {},
                scope_name(module_.name_at(op.location)),
                "xla"};
      if (node.op == "return") {
        for (const std::string& name : op.operands) {
          graph.outputs.push_back(types.contains(name) ? types.at(name) : ValueInfo{name});
        }
        continue;
      }
      node.attributes = attributes_of(op, node.op);
      if (op.name == "dot") {
        const Shape left = fixed_shape(types[op.operands.at(0)]).value_or(Shape());
        node.attributes["contracting"] = Ints{std::ssize(left) - 1};
      }
      depth = std::max(depth, add_bodies(op, node));
      for (size_t i = 0; i < op.results.size(); ++i) {
        graph.value_infos.push_back(types[op.results[i]] = typed(op.results[i], op.types.at(i)));
      }
      graph.nodes.push_back(std::move(node));
    }
    --open_;
    return {std::move(graph), depth};
  }

 private:
  using Body = std::pair<Subgraph, int>;

  [[noreturn]] static void refuse_depth() {
    throw InputError(
        strf("its calls are nested more than {} deep.\nExport the model again.", kDeepestOutline));
  }

  Body body_of(const Region& region, const std::vector<Type>& states) {
    if (const auto found = bodies_.find(&region); found != bodies_.end()) return found->second;
    auto [graph, depth] = outline(region, states);
    if (depth >= kDeepestOutline) refuse_depth();
    return bodies_[&region] = {std::make_shared<const Graph>(std::move(graph)), depth + 1};
  }

  int add_bodies(const Op& op, Node& node) {
    int depth = 0;
    const auto add = [&](const std::string& role, const Region& region) {
      const Body body = body_of(region, node.op == "while" ? op.types : std::vector<Type>());
      node.attributes[role] = body.first;
      depth = std::max(depth, body.second);
    };
    if (node.op == "call") {
      const auto callee = op.symbol(op.name == "call" ? "callee" : "decomposition");
      add("body", module_.functions.at(callee).body);
    } else if (node.op == "while") {
      add("condition", op.regions.at(0));
      add("body", op.regions.at(1));
    } else if (node.op == "conditional") {
      // What the branches read from outside stays alive until they have run.
      std::set<std::string> read;
      for (size_t i = 0; i < op.regions.size(); ++i) {
        add(strf("branch {:9}", i), op.regions[i]);
        add_operands(op.regions[i], read);
      }
      node.inputs.insert(node.inputs.end(), read.begin(), read.end());
    }
    return depth;
  }

  const Module& module_;
  std::map<const Region*, Body> bodies_;
  int open_ = 0;
};

void rename_values(Region& region, const std::map<std::string, std::string>& names) {
  for (Op& op : region.ops) {
    for (std::string& operand : op.operands) {
      if (const auto found = names.find(operand); found != names.end()) operand = found->second;
    }
    for (Region& inner : op.regions) rename_values(inner, names);
  }
}

}  // namespace
}  // namespace xla

Graph outline_of_stablehlo(std::string_view text) {
  const xla::Module module = xla::parse_module(text);
  xla::Region main = module.main().body;
  const std::vector<std::string> names = xla::plain_names(xla::argument_names(module));
  std::map<std::string, std::string> renamed;
  for (size_t i = 0; i < names.size(); ++i) {
    renamed[std::exchange(main.arguments[i].name, names[i])] = names[i];
  }
  xla::rename_values(main, renamed);
  try {
    return xla::Outliner(module).outline(main).first;
  } catch (const std::out_of_range&) {
    throw InputError(
        "an operation lacks an operand, a type, an attribute or its function.\nExport the model "
        "again.");
  }
}

}  // namespace burnish
