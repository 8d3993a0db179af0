#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "burnish/base/format.h"
#include "burnish/formats/wire.h"
#include "burnish/formats/xla/hlo_fields.h"
#include "burnish/formats/xla/outline.h"
#include "burnish/formats/xla/syntax.h"

namespace burnish {
namespace xla {
namespace {

using Names = std::vector<std::string>;
using wire::Malformed;

constexpr int64_t kTuple = 13;
constexpr int kDeepestTuple = 32;
constexpr size_t kMostValues = 5'000'000;

// By XLA's number. The 8-bit floats that ONNX lacks stand as others of their width.
DType dtype_of_primitive(int64_t number) {
  using enum DType;
  constexpr std::array kTypes = {undefined,  boolean,    i8,        i16,   i32,      i64,
                                 u8,         u16,        u32,       u64,   f16,      f32,
                                 f64,        undefined,  undefined, c64,   bf16,     undefined,
                                 c128,       f8e5m2,     f8e4m3fn,  i4,    u4,       f8e4m3fnuz,
                                 f8e5m2fnuz, f8e4m3fnuz, i2,        u2,    f8e4m3fn, f8e4m3fn,
                                 undefined,  undefined,  f4e2m1,    f8e8m0};
  return number >= 0 && number < std::ssize(kTypes) ? kTypes.at(static_cast<size_t>(number))
                                                    : undefined;
}

// A field that is left out has its default.
std::string_view bytes_of(std::string_view message, uint32_t number) {
  const auto field = wire::find(message, number);
  return field ? field->bytes() : std::string_view();
}

int64_t integer_of(std::string_view message, uint32_t number) {
  const auto field = wire::find(message, number);
  return field ? field->integer() : 0;
}

std::vector<std::string_view> messages_of(std::string_view message, uint32_t number) {
  std::vector<std::string_view> messages;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number == number) messages.push_back(field->bytes());
  }
  return messages;
}

Ints integers_of(std::string_view message, uint32_t number) {
  Ints values;
  for (wire::Reader reader(message); const auto field = reader.next();) {
    if (field->number != number) continue;
    field->for_each_integer([&](int64_t value) { values.push_back(value); });
  }
  return values;
}

// Appends the arrays of a shape, and returns where each of a tuple's parts starts.
std::vector<size_t> add_arrays(std::string_view shape, std::vector<ValueInfo>& arrays, int depth) {
  std::vector<size_t> starts;
  const int64_t type = integer_of(shape, ShapeField::type);
  if (type != kTuple) {
    const Ints sizes = integers_of(shape, ShapeField::sizes);
    if (sizes.size() > kMostAxes) throw Malformed("an array has too many axes");
    arrays.push_back({"", dtype_of_primitive(type), fixed_dims(sizes)});
    return starts;
  }
  if (depth == kDeepestTuple) throw Malformed("its tuples are nested too deeply");
  for (const std::string_view part : messages_of(shape, ShapeField::parts)) {
    starts.push_back(arrays.size());
    add_arrays(part, arrays, depth + 1);
  }
  return starts;
}

void add_convolution(std::string_view instruction, Attributes& attributes) {
  const std::string_view axes = bytes_of(instruction, InstructionField::convolution_axes);
  const Ints inputs = integers_of(axes, OtherField::input_axes);
  const Ints outputs = integers_of(axes, OtherField::output_axes);
  const auto window =
      messages_of(bytes_of(instruction, InstructionField::window), OtherField::window_axis);
  Ints from;
  Ints to;
  for (size_t i = 0; i < window.size(); ++i) {
    if (integer_of(window[i], OtherField::input_dilation) <= 1) continue;
    from.push_back(inputs.at(i));
    to.push_back(outputs.at(i));
  }
  attributes["filter_axis"] = integer_of(axes, OtherField::filter_axis);
  attributes["dilated_input_axes"] = from;
  attributes["dilated_output_axes"] = to;
}

Attributes attributes_of(std::string_view instruction, const std::string& op, bool is_scalar) {
  Attributes attributes;
  const auto text = [&](uint32_t number) { return std::string(bytes_of(instruction, number)); };
  const auto type =
      bytes_of(bytes_of(instruction, InstructionField::metadata), OtherField::op_type);
  if (!type.empty()) attributes["op_type"] = std::string(type);
  if (op == "compare") attributes["direction"] = text(InstructionField::direction);
  if (op == "custom-call") attributes["target"] = text(InstructionField::target);
  if (op == "convolution") add_convolution(instruction, attributes);
  if (op == "dot") {
    attributes["contracting"] = integers_of(bytes_of(instruction, InstructionField::dot_axes),
                                            OtherField::left_contracting);
  }
  if (op == "constant" && is_scalar) {
    const std::string_view literal = bytes_of(instruction, InstructionField::literal);
    for (uint32_t i = OtherField::first_integers; i <= OtherField::last_integers; ++i) {
      for (const int64_t value : integers_of(literal, i)) attributes["integer"] = value;
    }
  }
  return attributes;
}

// XLA writes a computation after those that it calls, and an instruction after its operands.
class Reader {
 public:
  Graph read(std::string_view module) {
    const int64_t entry = integer_of(module, ModuleField::entry);
    for (const std::string_view message : messages_of(module, ModuleField::computation)) {
      const int64_t id = integer_of(message, ComputationField::id);
      depth_ = 0;
      Graph graph = computation(message, id == entry);
      if (id == entry) return graph;
      computations_[id] = {std::make_shared<const Graph>(std::move(graph)), depth_};
    }
    throw Malformed("it has no entry computation");
  }

 private:
  struct Callee {
    Subgraph graph;
    int depth = 0;
  };
  struct Result {
    Names arrays;
    std::vector<size_t> starts;
  };

  Graph computation(std::string_view message, bool is_entry) {
    const auto instructions = messages_of(message, ComputationField::instruction);
    Graph graph;
    results_.clear();
    add_parameters(instructions, is_entry, graph);
    for (const std::string_view instruction : instructions) {
      if (bytes_of(instruction, InstructionField::opcode) != "parameter") add(instruction, graph);
    }
    std::map<std::string_view, const ValueInfo*> types;
    for (const auto* infos : {&graph.inputs, &graph.value_infos}) {
      for (const ValueInfo& info : *infos) types[info.name] = &info;
    }
    for (const std::string& name :
         results_.at(integer_of(message, ComputationField::root)).arrays) {
      graph.outputs.push_back(*types.at(name));
    }
    return graph;
  }

  void add_parameters(const std::vector<std::string_view>& instructions, bool is_entry,
                      Graph& graph) {
    std::map<int64_t, std::string_view> parameters;
    for (const std::string_view instruction : instructions) {
      if (bytes_of(instruction, InstructionField::opcode) != "parameter") continue;
      parameters[integer_of(instruction, InstructionField::parameter)] = instruction;
    }
    std::vector<std::string_view> paths;
    std::vector<int64_t> owners;
    for (const auto& [number, instruction] : parameters) {
      std::vector<ValueInfo> arrays;
      const int64_t id = integer_of(instruction, InstructionField::id);
      results_[id].starts = add_arrays(bytes_of(instruction, InstructionField::shape), arrays, 0);
      const std::string_view metadata = bytes_of(instruction, InstructionField::metadata);
      const bool named = is_entry && arrays.size() == 1;
      graph.inputs.insert(graph.inputs.end(), arrays.begin(), arrays.end());
      paths.resize(graph.inputs.size(), named ? bytes_of(metadata, OtherField::op_name) : "");
      owners.resize(graph.inputs.size(), id);
    }
    const Names names = plain_names(paths);
    for (size_t i = 0; i < names.size(); ++i) {
      results_[owners[i]].arrays.push_back(graph.inputs[i].name = names[i]);
    }
  }

  void append(Names& names, const Names& more, size_t from, size_t to) {
    values_ += to - from;
    if (values_ > kMostValues) throw Malformed(strf("it has more than {} values", kMostValues));
    for (size_t i = from; i < to; ++i) names.push_back(more.at(i));
  }

  void add(std::string_view instruction, Graph& graph) {
    Node node{.op = std::string(bytes_of(instruction, InstructionField::opcode)), .domain = "xla"};
    std::vector<ValueInfo> arrays;
    Result result{{}, add_arrays(bytes_of(instruction, InstructionField::shape), arrays, 0)};
    const Ints operands = integers_of(instruction, InstructionField::operands);
    const int64_t id = integer_of(instruction, InstructionField::id);
    if (node.op == "get-tuple-element") {
      const Result& tuple = results_.at(operands.at(0));
      const size_t start = tuple.starts.at(
          static_cast<size_t>(integer_of(instruction, InstructionField::tuple_index)));
      append(result.arrays, tuple.arrays, start, start + arrays.size());
      results_[id] = std::move(result);
      return;
    }
    for (const int64_t operand : operands) {
      const Names& names = results_.at(operand).arrays;
      append(node.inputs, names, 0, names.size());
    }
    if (node.op == "tuple" || node.op == "opt-barrier") {
      results_[id] = {std::move(node.inputs), std::move(result.starts)};
      return;
    }
    const bool is_scalar = arrays.size() == 1 && arrays[0].shape == std::vector<Dim>();
    for (ValueInfo& array : arrays) {
      array.name = strf("[{}]", graph.value_infos.size());
      node.outputs.push_back(array.name);
      graph.value_infos.push_back(std::move(array));
    }
    node.name = scope_name(
        bytes_of(bytes_of(instruction, InstructionField::metadata), OtherField::op_name));
    if (node.name.empty()) node.name = bytes_of(instruction, InstructionField::name);
    node.attributes = attributes_of(instruction, node.op, is_scalar);
    add_bodies(integers_of(instruction, InstructionField::callees), node);
    results_[id] = {node.outputs, std::move(result.starts)};
    graph.nodes.push_back(std::move(node));
  }

  // Those of reductions, sorts and the like work on single elements.
  void add_bodies(const Ints& callees, Node& node) {
    if (node.op == "fusion") node.op = "call";
    if (node.op != "call" && node.op != "while" && node.op != "conditional") return;
    for (size_t i = 0; i < callees.size(); ++i) {
      const Callee& callee = computations_.at(callees[i]);
      depth_ = std::max(depth_, callee.depth + 1);
      if (depth_ > kDeepestOutline) throw Malformed("its calls are nested too deeply");
      const std::string role = i == 0 ? "body" : "condition";
      node.attributes[node.op == "conditional" ? strf("branch {:9}", i) : role] = callee.graph;
    }
  }

  std::map<int64_t, Callee> computations_;
  std::map<int64_t, Result> results_;  // in the computation at hand
  int depth_ = 0;                      // of its calls
  size_t values_ = 0;
};

}  // namespace
}  // namespace xla

bool starts_like_hlo(std::string_view bytes) { return bytes.starts_with('\x0a'); }

Graph outline_of_hlo(std::string_view proto) {
  const auto damaged = [](std::string_view cause) {
    return InputError(
        strf("it is not a whole HLO module proto: {}.\nSave what "
             "lowered.compiler_ir(\"hlo\").as_serialized_hlo_module_proto() returns.",
             cause));
  };
  try {
    const bool wrapped = !wire::find(proto, xla::ModuleField::entry_name);
    return xla::Reader().read(wrapped ? xla::bytes_of(proto, xla::ModuleField::wrapped) : proto);
  } catch (const wire::Malformed& cause) {
    throw damaged(cause.what());
  } catch (const std::out_of_range&) {
    throw damaged("an instruction refers to something that is not defined before it");
  }
}

}  // namespace burnish
