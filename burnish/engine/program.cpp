#include "burnish/engine/program.h"

#include <unistd.h>

#include <map>

#include "burnish/engine/fusion.h"
#include "burnish/ir/validate.h"

namespace burnish::engine {

struct Program::Step {
  StepReport about;
  std::function<void(Call&, Inputs, Outputs)> run;
  std::vector<size_t> inputs;
  bool adds_layers = false;
  size_t first_output = 0;
  size_t output_count = 0;
  std::vector<size_t> last_uses;
};

struct Program::Constant {
  size_t slot;
  DType dtype;
  Dims dims;
  const std::byte* data;
};

// One call at a time, and what it keeps for the next.
class Program::Caller {
 public:
  explicit Caller(const Program& program)
      : program_(program),
        call_(program.kernels_, program.most_bytes_),
        slots_(program.slot_count_) {
    for (const Constant& own : program.constants_)
      slots_[own.slot] = call_.view(own.dtype, own.dims, own.data);
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { call_.stage().discard(); }

  size_t arena_bytes() { return call_.arena().capacity(); }

  std::vector<Tensor> run(std::span<const Tensor> inputs, Team& team, std::span<StepTime> times,
                          StepState* state) {
    call_.begin(team, times, state);
    for (size_t i = 0; i < inputs.size(); ++i)
      slots_[1 + i] = input_value(program_.inputs_[i], inputs[i]);
    for (size_t i = 0; i < program_.steps_.size(); ++i) {
      call_.begin_step(i);
      if (times.empty()) {
        run_step(program_.steps_[i]);
        continue;
      }
      const double start = seconds_now() - call_.deferred_seconds();
      run_step(program_.steps_[i]);
      times[i].seconds += seconds_now() - call_.deferred_seconds() - start;
    }
    call_.strips().flush();
    call_.stage().flush();

    std::vector<Tensor> outputs;
    outputs.reserve(program_.output_slots_.size());
    for (const size_t slot : program_.output_slots_) {
      const Value& value = slots_[slot];
      outputs.push_back(Tensor::copy(value.dtype(), {value.dims().begin(), value.dims().end()},
                                     call_.data(value)));
    }
    for (const size_t slot : program_.output_slots_) {
      if (std::ranges::count(program_.constants_, slot, &Constant::slot) == 0) slots_[slot] = {};
    }
    std::fill_n(slots_.begin() + 1, inputs.size(), Value());
    call_.arena().end_call();
    return outputs;
  }

 private:
  Value input_value(const ValueInfo& declared, const Tensor& input) {
    if (input.dtype() != declared.dtype || !accepts(declared, input.shape()))
      fail("the input '{}' is {}, not {}.", declared.name, describe(input), describe(declared));
    const Dims dims(input.shape().begin(), input.shape().end());
    if (input.size() > 0 &&
        reinterpret_cast<uintptr_t>(input.data()) % element_bytes(input.dtype()) == 0)
      return call_.view(input.dtype(), dims, input.data());
    Value copy = call_.make(input.dtype(), dims);
    std::ranges::copy(input.bytes(), call_.data<char>(copy));
    return copy;
  }

  void run_step(const Step& step) {
    if (!step.adds_layers) call_.strips().flush();
    for (const size_t slot : step.inputs) operands_.push_back(slots_[slot]);
    try {
      step.run(call_, operands_, std::span(slots_).subspan(step.first_output, step.output_count));
    } catch (const RuntimeFailure& failure) {
      const std::vector<std::string>& names = step.about.names;
      fail("the engine's {} '{}': {}", step.about.type, names[0].empty() ? names.back() : names[0],
           failure.what());
    }
    operands_.clear();
    for (const size_t slot : step.last_uses) slots_[slot] = {};
  }

  const Program& program_;
  Call call_;
  std::vector<Value> slots_;
  std::vector<Value> operands_;
};

Program::Program(Model region, const KernelSet& kernels, size_t most_bytes,
                 const std::function<void()>& after_packing)
    : kernels_(kernels),
      most_bytes_(most_bytes > 0
                      ? most_bytes
                      : static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))),
      inputs_(region.graph.inputs),
      outputs_(region.graph.outputs),
      weights_(kernels) {
  validate<InputError>(region, "the engine's model is not valid", "Export it again.");
  fuse_activations(region);
  fuse_epilogues(region);
  fuse_turned_weights(region);
  gather_products(region);
  const Graph& graph = region.graph;
  std::map<std::string, size_t> slots = {{"", 0}};
  std::vector<DType> types(1);
  std::map<size_t, size_t> last_steps;  // by slot, of the values that steps make
  const auto add_slot = [&](const std::string& value, DType dtype) {
    if (element_bytes(dtype) == 0)
      throw Unsupported(
          strf("the engine has no type {}, which '{}' is.", burnish::to_string(dtype), value));
    types.push_back(dtype);
    slots.emplace(value, slot_count_);
    return slot_count_++;
  };
  const auto constant_of = [&](const std::string& value) {
    const bool is_input = std::ranges::count(inputs_, value, &ValueInfo::name) > 0;
    return !is_input && graph.constants.contains(value) ? &graph.constants.at(value) : nullptr;
  };
  const auto slot_of = [&](const std::string& value) {
    if (slots.contains(value)) return slots.at(value);
    const Tensor* tensor = constant_of(value);
    if (!tensor) throw Unsupported(strf("the engine cannot read the value '{}'.", value));
    const size_t slot = add_slot(value, tensor->dtype());
    constants_.push_back({slot,
                          tensor->dtype(),
                          {tensor->shape().begin(), tensor->shape().end()},
                          weights_.keep(*tensor)});
    return slot;
  };
  const auto type_of = [&](const std::string& value) {
    const Tensor* tensor = constant_of(value);
    return tensor ? tensor->dtype() : types[slot_of(value)];
  };

  for (const ValueInfo& input : inputs_) add_slot(input.name, input.dtype);
  for (const Node& node : graph.nodes) {
    size_t input_count = 0;
    auto prepared =
        prepare_node(node, {region.opset(), type_of, constant_of, &weights_}, &input_count);
    if (!prepared)
      throw Unsupported(strf("the engine does not take the {} '{}'.", node.op, node.name));
    Step step{
        {prepared->type.empty() ? node.op : prepared->type, {node.name}, prepared->is_integer},
        std::move(prepared->run),
        std::vector<size_t>(input_count),
        prepared->adds_layers};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (constant_of(node.inputs[i])) step.about.names.push_back(node.inputs[i]);
      if (std::ranges::count(prepared->packed, i) == 0) step.inputs[i] = slot_of(node.inputs[i]);
      if (last_steps.contains(step.inputs[i])) last_steps[step.inputs[i]] = steps_.size();
    }
    step.first_output = slot_count_;
    step.output_count = node.outputs.size();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      last_steps[add_slot(node.outputs[i], prepared->outputs[i])] = steps_.size();
      step.about.names.push_back(node.outputs[i]);
    }
    steps_.push_back(std::move(step));
    if (after_packing && !prepared->packed.empty()) after_packing();
  }
  for (ValueInfo& output : outputs_) {
    if (output.name.empty()) throw Unsupported("the engine cannot give an output without a name.");
    last_steps.erase(output_slots_.emplace_back(slot_of(output.name)));
    output.dtype = types[output_slots_.back()];
  }
  for (const auto& [slot, step] : last_steps) steps_[step].last_uses.push_back(slot);
  weights_.finish();
}

Program::~Program() = default;

// A caller whose call fails is not used again.
std::vector<Tensor> Program::run(std::span<const Tensor> inputs, Team& team,
                                 std::span<StepTime> times, StepState* state) const {
  if (inputs.size() != inputs_.size())
    fail("there are {} inputs, not {}.", inputs.size(), inputs_.size());
  std::unique_ptr<Caller> caller;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    caller = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!caller) caller = std::make_unique<Caller>(*this);
  std::vector<Tensor> outputs = caller->run(inputs, team, times, state);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(caller));
  return outputs;
}

size_t Program::step_count() const { return steps_.size(); }

std::vector<StepReport> Program::report(std::span<const StepTime> times) const {
  std::vector<StepReport> reports;
  std::vector<StepReport> earlier(steps_.size());  // what ran as one with each step
  for (size_t i = 0; i < steps_.size(); ++i) {
    StepReport own = steps_[i].about;
    own.seconds = times.empty() ? 0 : times[i].seconds + earlier[i].seconds;
    const bool multiplies = own.type == "Gemm";
    if (!multiplies) own.type = earlier[i].type + own.type;
    if (!times.empty() && times[i].fused_into < steps_.size() && !multiplies) {
      StepReport& later = earlier[times[i].fused_into];
      if (!later.type.ends_with(own.type + "+")) later.type += own.type + "+";
      later.seconds += own.seconds;
    } else {
      reports.push_back(std::move(own));
    }
  }
  return reports;
}

size_t Program::arena_bytes() const {
  const std::scoped_lock lock(mutex_);
  size_t bytes = 0;
  for (const auto& caller : idle_) bytes += caller->arena_bytes();
  return bytes;
}

}  // namespace burnish::engine
