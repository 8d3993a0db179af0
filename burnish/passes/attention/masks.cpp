#include "burnish/passes/attention/masks.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

constexpr int kDeepest = 6;

}  // namespace

// As a test that positions are not negative, with which exports spread a mask over the queries.
bool MaskWriter::is_always_true(const std::string& value, int depth) const {
  const auto is_all = [&](const std::string& name, double number) {
    const Tensor* tensor = index_.constant(name);
    return tensor && is_filled_with(*tensor, number);
  };
  const Node* node = index_.producer(value);
  if (!node || depth == kDeepest) return is_all(value, 1);
  if (node->is("And"))
    return is_always_true(node->inputs[0], depth + 1) && is_always_true(node->inputs[1], depth + 1);
  if (!node->is("GreaterOrEqual") || !is_all(node->inputs[1], 0)) return false;
  const Node* source = index_.producer(node->inputs[0]);
  while (source && is_reshaping(*source)) source = index_.producer(source->inputs[0]);
  return source && source->is("Range") && is_all(source->inputs[0], 0) &&
         is_all(source->inputs[2], 1);
}

// Adding to the scores broadcasts anyway, so an Expand on the way is needless, and so is an And
// with what is true everywhere.
MaskWriter::Operand MaskWriter::unexpanded(const std::string& value, int depth) {
  const Node* node = index_.producer(value);
  const auto known = [&](const std::string& input) { return shapes_.contains(input); };
  Operand same{value, shapes_.at(value).size()};
  if (!node || depth == kDeepest || !std::ranges::all_of(node->inputs, known)) return same;
  if (node->is("Expand")) return unexpanded(node->inputs[0], depth + 1);
  for (size_t i = 0; node->is("And") && i < 2; ++i) {
    if (is_always_true(node->inputs[i], depth)) return unexpanded(node->inputs[1 - i], depth + 1);
  }
  if (!is_elementwise(*node)) return same;
  std::vector<std::string> inputs;
  size_t rank = 0;
  for (const std::string& input : node->inputs) {
    const Operand operand = unexpanded(input, depth + 1);
    inputs.push_back(operand.value);
    rank = std::max(rank, operand.rank);
  }
  if (inputs == node->inputs) return same;
  return {build_.node(node->op, inputs, node->attributes), rank};
}

bool MaskWriter::is_zero(const std::string& value) const {
  const auto is_all = [&](std::string name, double number) {
    while (index_.producer(name) && index_.producer(name)->is("Expand")) {
      name = index_.producer(name)->inputs[0];
    }
    const Tensor* tensor = index_.constant(name);
    return tensor && is_filled_with(*tensor, number);
  };
  const Node* where = index_.producer(value);
  if (!where || !where->is("Where")) return is_all(value, 0);
  return (is_all(where->inputs[0], 1) && is_all(where->inputs[1], 0)) ||
         (is_all(where->inputs[0], 0) && is_all(where->inputs[2], 0));
}

bool MaskWriter::is_finite(const std::string& value) const {
  if (const Tensor* tensor = index_.constant(value)) {
    return std::ranges::all_of(tensor->to_floats(), [](float one) { return std::isfinite(one); });
  }
  const Node* where = index_.producer(value);
  const auto finite_scalar = [&](size_t input) {
    return std::isfinite(scalar_of(where->inputs[input], index_).value_or(NAN));
  };
  return where && where->is("Where") && finite_scalar(1) && finite_scalar(2);
}

std::string MaskWriter::write_term(const MaskTerm& term) {
  auto [value, rank] = unexpanded(term.value, term.may_widen ? kDeepest : 0);
  if (!term.fill.empty()) {
    const std::string fill = build_.scalar(scalar_of(term.fill, index_).value_or(0));
    const std::string zero = build_.scalar(0);
    value = build_.node(
        "Where", {value, term.fills_where_true ? fill : zero, term.fills_where_true ? zero : fill});
  }
  // Scores of rank 3 have no axis for the heads.
  if (term.scores_rank == 3 && rank == 3) return build_.along("Unsqueeze", value, {1});
  return rank >= 4 ? value : build_.along("Unsqueeze", value, axes_from(0, 4 - rank));
}

Mask MaskWriter::write(const std::vector<MaskTerm>& terms) {
  const auto [entry, is_new] = written_.try_emplace(terms);
  Mask& mask = entry->second;
  if (!is_new) return mask;
  for (const MaskTerm& term : terms) {
    if (term.fill.empty() && !term.may_widen && is_zero(term.value)) continue;
    const std::string value = write_term(term);
    // Two finite fills can add up to an infinite one.
    mask.finite = mask.value.empty() && is_finite(term.fill.empty() ? term.value : term.fill);
    mask.value = mask.value.empty() ? value : build_.node("Add", {mask.value, value});
  }
  return mask;
}

}  // namespace burnish
