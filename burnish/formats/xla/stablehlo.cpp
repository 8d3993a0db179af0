#include "burnish/formats/xla/stablehlo.h"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/xla/interface.h"
#include "burnish/formats/xla/lower.h"
#include "burnish/formats/xla/outline.h"
#include "burnish/ir/validate.h"

namespace burnish {
namespace xla {
namespace {

// The first with Gelu.
constexpr int64_t kOpset = 20;
constexpr int64_t kIrVersion = 9;
constexpr int kDeepestCall = 200;
constexpr size_t kMostSteps = 5'000'000;

std::map<std::string_view, Lowering> all_lowerings() {
  std::map<std::string_view, Lowering> all;
  for (const auto family :
       {elementwise_lowerings(), shape_lowerings(), indexing_lowerings(), product_lowerings(),
        reduction_lowerings(), sorting_lowerings(), control_lowerings()}) {
    for (const Lowering& lowering : family) all[lowering.name] = lowering;
  }
  return all;
}

void add_operands(const Op& op, std::set<std::string_view>& read) {
  read.insert(op.operands.begin(), op.operands.end());
  for (const Region& region : op.regions) {
    for (const Op& inner : region.ops) add_operands(inner, read);
  }
}

// JAX keeps what nothing reads, such as the random numbers for a state that starts at zero.
std::vector<const Op*> needed_ops(const Region& region) {
  std::vector<const Op*> needed;
  std::set<std::string_view> read;
  for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
    const auto is_read = [&](const std::string& result) { return read.contains(result); };
    if (!op->results.empty() && std::ranges::none_of(op->results, is_read)) continue;
    needed.push_back(&*op);
    add_operands(*op, read);
  }
  std::ranges::reverse(needed);
  return needed;
}

// An error that names its operation already, and passes those around it.
template <typename Base>
struct Placed : Base {
  using Base::Base;
};

class Importer {
 public:
  explicit Importer(const Module& module) : module_(module) {}

  Builder& builder() { return builder_; }

  Values run(const Region& region, const Values& arguments) {
    if (arguments.size() != region.arguments.size())
      throw InputError("it has the wrong number of arguments");
    if (std::ssize(scopes_) == kDeepestCall) throw Unsupported("with calls nested so deeply");
    scopes_.emplace_back();
    for (size_t i = 0; i < arguments.size(); ++i)
      scopes_.back()[region.arguments[i].name] = arguments[i];
    Values results;
    for (const Op* op : needed_ops(region)) results = translate(*op);
    scopes_.pop_back();
    return results;
  }

 private:
  // A custom call or a composite may stand for an operation that has a name of its own.
  std::string name_of(const Op& op) const {
    if (op.name != "custom_call" && op.name != "composite") return op.name;
    std::string name(op.symbol(op.name == "composite" ? "name" : "call_target_name"));
    if (name.starts_with("stablehlo.")) name.erase(0, name.find('.') + 1);
    if (name.starts_with("mhlo.")) name = name == "mhlo.topk" ? "chlo.top_k" : "c" + name.substr(1);
    if (name == "dynamic_top_k") name = "chlo.top_k";
    if (name == "Sharding") name = "sdy.sharding_constraint";
    return op.name == "composite" && !lowerings_.contains(name) ? op.name : name;
  }

  const Value& find(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    throw InputError(strf("it reads {}, which is not defined", name));
  }

  // The declared type knows some sizes that the translation does not.
  static Value with_declared_sizes(const Value& value, const Type& type) {
    if (value.sizes.size() != type.shape.size()) throw InputError("its result has another rank");
    Sizes sizes = value.sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (type.shape[axis] < 0) continue;
      if (sizes[axis].fixed && !sizes[axis].is(type.shape[axis]))
        throw InputError("its result has another shape");
      sizes[axis] = type.shape[axis];
    }
    Value result(value.name, value.dtype, sizes, value.order);
    result.elements = value.elements;
    return result;
  }

  Values lower(const Op& op, const std::string& name) {
    Step step{op,
              {},
              module_,
              builder_,
              idioms_,
              [this](const Region& region, const Values& arguments) { return run(region, arguments); }};
    for (const std::string& operand : op.operands) step.operands.push_back(find(operand));
    if (name == "return") return step.operands;
    const auto found = lowerings_.find(name);
    if (found == lowerings_.end()) throw Unsupported("");
    if (++steps_ > kMostSteps) throw Unsupported("in a model that unfolds so far");
    const bool calls = name == "call" || name == "composite";
    if (!calls && std::ranges::count(op.types, DType::undefined, &Type::dtype) > 0) {
      throw Unsupported("on values that are not real numbers of 8 to 64 bits");
    }
    builder_.set_label(scope_name(module_.name_at(op.location)));
    const Values results = found->second.lower(step);
    for (size_t i = 0; i < op.results.size(); ++i) {
      scopes_.back()[op.results[i]] = with_declared_sizes(results.at(i), op.types[i]);
    }
    return {};
  }

  Values translate(const Op& op) {
    const std::string name = name_of(op);
    const auto damaged = [&](std::string_view cause) {
      return Placed<InputError>(
          strf("the operation '{}' at {} is malformed: {}.\nExport the model again.", name,
               module_.place_of(calls_), cause));
    };
    calls_.push_back(&op);
    try {
      Values results = lower(op, name);
      calls_.pop_back();
      return results;
    } catch (const Placed<Unsupported>&) {
      throw;
    } catch (const Placed<InputError>&) {
      throw;
    } catch (const Unsupported& form) {
      throw Placed<Unsupported>(
          strf("the operation '{}'{}{} at {} has no ONNX translation.\nWrite that step another "
               "way, or keep it outside the model.",
               name, *form.what() ? " " : "", form.what(), module_.place_of(calls_)));
    } catch (const InputError& cause) {
      throw damaged(cause.what());
    } catch (const std::out_of_range&) {
      throw damaged("an operand, an axis or an attribute is missing");
    }
  }

  const Module& module_;
  const std::map<std::string_view, Lowering> lowerings_ = all_lowerings();
  Builder builder_;
  Idioms idioms_{builder_};
  std::vector<std::map<std::string, Value>> scopes_;
  std::vector<const Op*> calls_;
  size_t steps_ = 0;
};

// Inputs whose axes have one name share the tensor that holds its size.
Value argument_value(Builder& builder, const StableHloArgument& given, const Type& type,
                     std::vector<ValueInfo>& inputs, std::map<std::string, Size>& named_sizes) {
  ValueInfo info = info_of(given.info.name, type);
  if (given.weight) {
    if (given.weight->shape() != type.shape) {
      throw InputError(
          strf("the weight '{}' is {}, where the model takes {}.\nGive the weights that it was "
               "exported with.",
               info.name, describe(*given.weight), describe(info)));
    }
    return {builder.constant(given.weight->aligned().cast(info.dtype), info.name), info.dtype,
            sizes_of(type.shape)};
  }
  Value value(info.name, info.dtype, sizes_of(type.shape));
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] >= 0) continue;
    value.sizes[axis] = size_of(builder, value, static_cast<int64_t>(axis));
    if (!given.info.shape || axis >= given.info.shape->size()) continue;
    const std::string& name = (*info.shape)[axis].name = (*given.info.shape)[axis].name;
    if (!name.empty())
      value.sizes[axis] = named_sizes.try_emplace(name, value.sizes[axis]).first->second;
  }
  inputs.push_back(std::move(info));
  return value;
}

ValueInfo output_of(const std::string& name, const Value& value,
                    const std::map<std::string, Size>& named_sizes) {
  std::vector<Dim> dims;
  for (const Size& size : value.sizes) {
    Dim& dim = dims.emplace_back(Dim{size.fixed.value_or(-1)});
    for (const auto& [axis, named] : named_sizes) {
      if (named.surely_equals(size)) dim.name = axis;
    }
  }
  return {name, value.dtype, dims};
}

}  // namespace

DType Step::dtype(size_t result) const { return computed_type(op.types.at(result).dtype); }

Sizes Step::sizes_from(size_t operand) const {
  Sizes all = sizes();
  const Sizes given = elements_of(builder, in(operand));
  for (size_t axis = 0; axis < all.size(); ++axis) {
    if (!all[axis].fixed) all[axis] = given.at(axis);
  }
  return all;
}

const Region& Step::function(std::string_view name) const {
  const auto found = module.functions.find(name);
  if (found == module.functions.end()) throw InputError(strf("there is no function @{}", name));
  return found->second.body;
}

}  // namespace xla

Model import_stablehlo(std::string_view text, const std::vector<StableHloArgument>& arguments,
                       const std::vector<std::string>& outputs) {
  const xla::Module module = xla::parse_module(text);
  const xla::Function& main = module.main();
  if (arguments.size() != main.body.arguments.size() || outputs.size() != main.results.size()) {
    throw InputError(strf("@main has {} and {}, not {} and {}.\nName each of them.",
                          counted(main.body.arguments.size(), "argument"),
                          counted(main.results.size(), "result"), arguments.size(),
                          outputs.size()));
  }
  xla::Importer importer(module);
  xla::Builder& builder = importer.builder();
  for (const std::string& name : outputs) builder.fresh(name);
  for (const StableHloArgument& argument : arguments) {
    if (!argument.weight) builder.fresh(argument.info.name);
  }
  std::vector<ValueInfo> inputs;
  std::map<std::string, xla::Size> named_sizes;
  xla::Values values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    values.push_back(xla::argument_value(builder, arguments[i], main.body.arguments[i].type, inputs,
                                         named_sizes));
  }
  values = importer.run(main.body, values);
  if (values.size() != outputs.size())
    throw InputError("@main does not return its results.\nExport the model again.");

  builder.set_label("");
  std::vector<ValueInfo> infos;
  xla::Inputs results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    infos.push_back(xla::output_of(outputs[i], values[i], named_sizes));
    results.push_back(xla::filled(builder, values[i]));
  }
  Model model{builder.close(inputs, infos, results), xla::kIrVersion, {{"", xla::kOpset}}};
  validate<InputError>(model, "the StableHLO gives no valid graph",
                       "Give each input and output a name of its own.");
  return model;
}

std::vector<std::string> stablehlo_operations() {
  std::vector<std::string> names;
  for (const auto& [name, lowering] : xla::all_lowerings()) names.emplace_back(name);
  return names;
}

}  // namespace burnish
