#include "burnish/passes/prune/prune.h"

#include <utility>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/fit/regression.h"
#include "burnish/passes/fit/stepper.h"

namespace burnish {
namespace {

class Removal {
 public:
  Removal(const Couplings& couplings, const Units& units) : removed_(couplings.unit_count) {
    for (Unit unit : units) removed_.at(unit) = true;
  }

  Positions kept(const Units& units) const {
    Positions positions;
    for (size_t i = 0; i < units.size(); ++i) {
      if (units[i] == kStays || !removed_[units[i]]) positions.push_back(i);
    }
    return positions;
  }

 private:
  std::vector<bool> removed_;
};

// Makes a layer's sum a constant that broadcasts over its positions.
void set_constant(Model& model, const Layer& layer, size_t rank, const std::vector<float>& values) {
  Shape shape(layer.is_conv ? rank - 1 : 1, 1);
  shape[0] = std::ssize(values);
  const std::string name = Builder(model).constant("branch", Tensor::of(shape, values));
  *making(model.graph, layer.sum) = {"Identity", {name}, {layer.sum}};
}

// The value that the layer's sum is added to, if any.
std::string residual_of(const Layer& layer, const GraphIndex& index) {
  const Node* add = index.sole_reader(layer.sum);
  if (!add || !add->is("Add")) return "";
  const std::string& other = add->inputs[add->inputs[0] == layer.sum ? 1 : 0];
  const Node* producer = index.producer(other);
  return producer && !producer->is("Identity") && other != layer.sum ? other : "";
}

void add_to(Matrix& sum, float factor, const Matrix& other) {
  for (size_t i = 0; i < sum.values.size(); ++i) sum.values[i] += factor * other.values.at(i);
}

// Returns the bias that goes with the new weights.
std::vector<float> fit(const Regression& regression, Matrix& weights, Matrix inputs,
                       const Matrix& targets) {
  std::vector<float> bias = column_means(targets);
  for (size_t group = 0; group < regression.groups(); ++group) {
    const Positions outputs = regression.outputs_of(group);
    Matrix rows = regression.groups() == 1 ? std::exchange(inputs, {})
                                           : select_columns(inputs, regression.inputs_of(group));
    const Standard standard = standardize(rows);
    Matrix own = select_columns(weights, outputs);
    scale_rows(own, standard.spreads);
    // The rows are centred, so the targets' means drop out.
    Matrix covariance = ridged_covariance(rows);
    Matrix pull = cross_product(rows, select_columns(targets, outputs));
    const float ridge = ridge_for(rows.rows, rows.columns);
    for (size_t i = 0; i < pull.values.size(); ++i) {
      pull.values[i] = pull.values[i] / static_cast<float>(rows.rows) + ridge * own.values[i];
    }
    own = solve(std::move(covariance), std::move(pull));
    scale_rows(own, standard.spreads, true);
    for (size_t i = 0; i < own.rows; ++i) {
      for (size_t k = 0; k < outputs.size(); ++k) {
        weights(i, outputs[k]) = own(i, k);
        bias[outputs[k]] -= standard.means[i] * own(i, k);
      }
    }
  }
  return bias;
}

class Refit {
 public:
  Refit(const Model& original, Model& pruned, Evaluator& evaluator, size_t calls)
      : original_(original),
        index_(original.graph),
        pruned_(pruned),
        before_(evaluator, calls),
        after_(evaluator, calls) {}

  void run(const Layer& layer, const Positions& outputs, bool is_constant) {
    const auto sum = making(pruned_.graph, layer.sum);
    if (sum == pruned_.graph.nodes.end()) return;
    const Regression whole(original_.graph, layer);
    std::optional<Regression> own;
    auto settled = static_cast<size_t>(sum - pruned_.graph.nodes.begin());
    if (!is_constant) {
      const auto node = making(pruned_.graph, original_.graph.nodes[layer.node].outputs[0]);
      own.emplace(pruned_.graph, match_layer(*node, GraphIndex(pruned_.graph)).value_or(layer));
      settled = own->layer().node;
    }
    const size_t most = (own ? *own : whole).rows_per_call(before_.calls());

    std::string residual = residual_of(layer, index_);
    Stepper::Request request{{layer.sum}, layer.node};
    if (!residual.empty()) request.values.push_back(residual);
    Matrix targets;
    Matrix carried;
    before_.run(original_, request, [&](size_t call, const TensorMap& values) {
      whole.sample_outputs(targets, values.at(layer.sum), most, call);
      if (residual.empty()) return;
      if (values.at(residual).shape() != values.at(layer.sum).shape()) return residual.clear();
      whole.sample_outputs(carried, values.at(residual), most, call);
    });
    targets = select_columns(targets, outputs);

    request = {{}, settled};
    if (own) request.values.push_back(layer.input);
    if (!residual.empty()) request.values.push_back(residual);
    Matrix inputs;
    Matrix arrived;
    after_.run(pruned_, request, [&](size_t call, const TensorMap& values) {
      if (own) own->sample_inputs(inputs, values.at(layer.input), most, call);
      if (!residual.empty()) whole.sample_outputs(arrived, values.at(residual), most, call);
    });
    // A residual whose own branch is gone is a constant, with no row for each position.
    if (!residual.empty() && arrived.rows == targets.rows && arrived.columns == targets.columns) {
      add_to(targets, 1, select_columns(carried, outputs));
      add_to(targets, -1, arrived);
    }

    if (!own) {
      const size_t rank = original_.graph.constants.at(layer.weight).rank();
      return set_constant(pruned_, layer, rank, column_means(targets));
    }
    Matrix weights = own->weights();
    const std::vector<float> bias = fit(*own, weights, std::move(inputs), targets);
    own->store(pruned_, weights, bias);
    remove_unused(pruned_.graph);
  }

 private:
  const Model& original_;
  const GraphIndex index_;
  Model& pruned_;
  Stepper before_;
  Stepper after_;
};

}  // namespace

Model cut_units(const Model& model, const Couplings& couplings, const Units& removed) {
  const Removal removal(couplings, removed);
  Model result = model;
  Builder build(result);
  for (const Slot& slot : couplings.slots) {
    const Positions kept = removal.kept(slot.units);
    if (kept.size() == slot.units.size()) continue;
    Node& node = result.graph.nodes[slot.node];
    std::string& input = node.inputs[slot.input];
    if (slot.kind == Slot::Kind::constant) {
      input = build.constant(input, take(result.graph.constants.at(input), slot.axis, kept));
    } else if (slot.kind == Slot::Kind::size) {
      Ints target = slot.target;
      target[slot.axis] = std::ssize(kept);
      input = build.ints(target);
      node.attributes.erase("allowzero");
    } else {
      node.attributes[slot.name] = std::ssize(kept) / slot.divisor;
    }
  }
  for (size_t i = 0; i < couplings.layers.size(); ++i) {
    const Layer& layer = couplings.layers[i];
    if (layer.is_depthwise || !removal.kept(couplings.inputs[i]).empty()) continue;
    const std::vector<float> all = Regression(model.graph, layer).bias();
    std::vector<float> bias;
    for (size_t k : removal.kept(couplings.outputs[i])) bias.push_back(all[k]);
    set_constant(result, layer, model.graph.constants.at(layer.weight).rank(), bias);
  }
  build.finish();
  return result;
}

Model prune_units(const Model& model, const Couplings& couplings, const Units& removed,
                  Evaluator& evaluator, size_t calls,
                  const std::function<void(size_t, size_t)>& progress) {
  const Removal removal(couplings, removed);
  Model pruned = cut_units(model, couplings, removed);
  std::vector<size_t> changed;
  for (size_t i = 0; i < couplings.layers.size(); ++i) {
    const bool lost = removal.kept(couplings.inputs[i]).size() < couplings.inputs[i].size();
    if (lost && !couplings.layers[i].is_depthwise) changed.push_back(i);
  }
  Refit refit(model, pruned, evaluator, calls);
  for (size_t done = 0; done < changed.size(); ++done) {
    if (progress) progress(done, changed.size());
    const size_t i = changed[done];
    refit.run(couplings.layers[i], removal.kept(couplings.outputs[i]),
              removal.kept(couplings.inputs[i]).empty());
  }
  if (progress) progress(changed.size(), changed.size());
  remove_unused(pruned.graph);
  return pruned;
}

}  // namespace burnish
