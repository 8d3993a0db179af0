#include "burnish/passes/attention/rotary.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "burnish/passes/attention/views.h"

namespace burnish {
namespace {

constexpr int64_t kMostFeatures = 4096;
constexpr int kLongestRotation = 12;

// sign * source[feature] * table[place]
struct FeatureTerm {
  std::string source;
  int64_t feature = 0;
  int64_t sign = 1;
  std::string table;  // empty for a factor of 1
  int64_t place = 0;
};

// A sum of terms for each position along the axes that follow the leading ones.
using Features = std::vector<std::vector<FeatureTerm>>;

class FeatureTracer {
 public:
  FeatureTracer(const Sizes& shape, const GraphIndex& index, const SymbolicShapes& shapes)
      : leading_(shape.begin(), shape.end() - 1), index_(index), shapes_(shapes) {}

  // Its sizes after the leading axes, if it has those and the others are fixed.
  std::optional<Shape> inner_shape(const std::string& value) const {
    if (!shapes_.contains(value)) return std::nullopt;
    const Sizes& shape = shapes_.at(value);
    if (shape.size() <= leading_.size() ||
        !std::equal(leading_.begin(), leading_.end(), shape.begin())) {
      return std::nullopt;
    }
    const auto inner = std::span(shape).subspan(leading_.size());
    const int64_t count = product_of(inner).fixed().value_or(0);
    if (count < 1 || count > kMostFeatures) return std::nullopt;
    Shape sizes;
    for (const Size& size : inner) sizes.push_back(size.fixed().value_or(0));
    return sizes;
  }

  // The value has an inner shape. Where its node cannot be followed, it is a source.
  const Features& features_of(const std::string& value, int depth) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const auto count = static_cast<size_t>(element_count(inner_shape(value).value_or(Shape())));
    const Node* node = depth < kLongestRotation ? index_.producer(value) : nullptr;
    Features features = node && node->has_input(0) ? follow(*node, value, depth + 1) : Features();
    if (features.size() != count) {
      features.clear();
      while (features.size() < count) features.push_back({{value, std::ssize(features)}});
    }
    return known_[value] = std::move(features);
  }

 private:
  // This and those below give none if they cannot follow the node.
  Features follow(const Node& node, const std::string& output, int depth) {
    if (node.is("Mul")) return multiplied(node, depth);
    if (node.is("Add") || node.is("Sub")) return summed(node, depth);
    if (node.is("Concat")) return joined(node, depth);
    if (!inner_shape(node.inputs[0])) return {};
    if (is_reshaping(node)) return features_of(node.inputs[0], depth);
    if (node.is("Neg")) return negated(features_of(node.inputs[0], depth));
    return selected(node, output, depth);
  }

  static Features negated(Features features) {
    for (auto& terms : features) {
      for (FeatureTerm& term : terms) term.sign = -term.sign;
    }
    return features;
  }

  Features multiplied(const Node& node, int depth) {
    const size_t own = inner_shape(node.inputs[0]) ? 0 : 1;
    const std::string& table = node.inputs[1 - own];
    const Sizes& shape = shapes_.at(node.outputs[0]);
    if (scaling_by(node, index_) || !inner_shape(node.inputs[own]) || !shapes_.contains(table) ||
        shape.size() != leading_.size() + 1 || shapes_.at(node.inputs[own]) != shape ||
        shapes_.at(table).empty() || shapes_.at(table).back() != shape.back()) {
      return {};
    }
    Features features = features_of(node.inputs[own], depth);
    for (size_t i = 0; i < features.size(); ++i) {
      if (features[i].size() != 1 || !features[i][0].table.empty()) return {};
      features[i][0].table = table;
      features[i][0].place = static_cast<int64_t>(i);
    }
    return features;
  }

  Features summed(const Node& node, int depth) {
    const auto shape = inner_shape(node.outputs[0]);
    if (inner_shape(node.inputs[0]) != shape || inner_shape(node.inputs[1]) != shape) return {};
    Features sums = features_of(node.inputs[0], depth);
    Features others = features_of(node.inputs[1], depth);
    if (node.is("Sub")) others = negated(std::move(others));
    for (size_t i = 0; i < sums.size(); ++i) {
      if (sums[i].size() != 1 || others[i].size() != 1) return {};
      sums[i].push_back(others[i][0]);
    }
    return sums;
  }

  // How many runs the features form, each of which holds all positions along the axis.
  size_t runs_before(const std::string& value, size_t axis) const {
    const auto sizes = std::span(shapes_.at(value)).first(axis).subspan(leading_.size());
    return static_cast<size_t>(product_of(sizes).fixed().value_or(0));
  }

  Features joined(const Node& node, int depth) {
    const size_t rank = shapes_.at(node.outputs[0]).size();
    const size_t axis = axis_of(node, rank, 0);
    const auto fits = [&](const std::string& part) { return inner_shape(part).has_value(); };
    if (axis < leading_.size() || axis >= rank || !std::ranges::all_of(node.inputs, fits))
      return {};
    const size_t runs = runs_before(node.outputs[0], axis);
    Features whole;
    for (size_t run = 0; run < runs; ++run) {
      for (const std::string& input : node.inputs) {
        const auto all = std::span(features_of(input, depth));
        const auto part = all.subspan(run * (all.size() / runs), all.size() / runs);
        whole.insert(whole.end(), part.begin(), part.end());
      }
    }
    return whole;
  }

  // So many positions along one axis, from `start` on.
  struct Selection {
    size_t axis = 0;
    int64_t start = 0;
    int64_t step = 1;
    int64_t count = 1;
  };

  // Older exports compute a bound from the shape. The other bound and the length then tell it.
  std::optional<Selection> sliced(const Node& node) const {
    const auto number = [&](size_t input, int64_t omitted) -> std::optional<int64_t> {
      if (!node.has_input(input)) return omitted;
      const Tensor* list = index_.constant(node.inputs[input]);
      return list && list->size() == 1 ? std::optional(list->to_ints()[0]) : std::nullopt;
    };
    const Sizes& shape = shapes_.at(node.inputs[0]);
    const int64_t given = node.has_input(3) ? number(3, 0).value_or(INT64_MAX) : INT64_MAX;
    const int64_t step = number(4, 1).value_or(0);
    const auto axis = static_cast<size_t>(given < 0 ? given + std::ssize(shape) : given);
    if (axis >= shape.size() || step < 1) return std::nullopt;
    const int64_t size = shape[axis].fixed().value_or(0);
    const int64_t count = shapes_.at(node.outputs[0])[axis].fixed().value_or(0);
    if (const auto start = number(1, 0))
      return Selection{axis, std::max<int64_t>(*start < 0 ? *start + size : *start, 0), step,
                       count};
    if (step == 1 && number(2, 0) >= size) return Selection{axis, size - count, 1, count};
    return std::nullopt;
  }

  Features selected(const Node& node, const std::string& output, int depth) {
    const std::string& input = node.inputs[0];
    auto taken = node.is("Slice") ? sliced(node) : std::nullopt;
    if (const auto span = taken ? std::nullopt : part_read(node, output, index_, shapes_))
      taken = {span->axis, span->start, 1, span->end - span->start};
    if (!taken || taken->axis < leading_.size()) return {};
    const int64_t size = shapes_.at(input)[taken->axis].fixed().value_or(0);
    const auto all = std::span(features_of(input, depth));
    const size_t runs = runs_before(input, taken->axis);
    const size_t each = all.size() / runs / static_cast<size_t>(size);
    Features features;
    for (int64_t run = 0; run < static_cast<int64_t>(runs); ++run) {
      for (int64_t i = 0; i < taken->count; ++i) {
        const int64_t position = taken->start + i * std::min(taken->step, size);
        if (position < 0 || position >= size) return {};
        const auto part = all.subspan(static_cast<size_t>(run * size + position) * each, each);
        features.insert(features.end(), part.begin(), part.end());
      }
    }
    return features;
  }

  Sizes leading_;
  const GraphIndex& index_;
  const SymbolicShapes& shapes_;
  std::map<std::string, Features> known_;
};

bool add_coefficient(Coefficients& coefficients, const FeatureTerm& term) {
  if (coefficients.table.empty()) coefficients.table = term.table;
  coefficients.places.push_back(term.place);
  coefficients.signs.push_back(term.table.empty() ? 0 : term.sign);
  return term.table.empty() || term.table == coefficients.table;
}

// The most neighbouring features that have neighbouring partners throughout.
int64_t block_size_of(const Ints& partners) {
  int64_t block = std::gcd(std::ssize(partners), partners[0]);
  for (size_t i = 1; i < partners.size(); ++i) {
    if (partners[i] != partners[i - 1] + 1)
      block = std::gcd(block, std::gcd(static_cast<int64_t>(i), partners[i]));
  }
  return block;
}

}  // namespace

std::optional<Rotation> rotation_making(const std::string& value, const GraphIndex& index,
                                        const SymbolicShapes& shapes) {
  if (shapes.at(value).size() < 3) return std::nullopt;
  FeatureTracer tracer(shapes.at(value), index, shapes);
  if (!tracer.inner_shape(value)) return std::nullopt;
  const Features& features = tracer.features_of(value, 0);
  Rotation rotation{.source = features[0][0].source, .own = {.otherwise = 1}};
  for (std::vector<FeatureTerm> terms : features) {
    const int64_t feature = std::ssize(rotation.partners);
    const bool passes = terms.size() == 1;
    if (passes) terms.push_back(terms[0]);
    if (terms[0].feature != feature) std::swap(terms[0], terms[1]);
    const auto fits = [&](const FeatureTerm& term) {
      return term.source == rotation.source && term.table.empty() == passes &&
             (!passes || term.sign == 1);
    };
    if (terms[0].feature != feature || !std::ranges::all_of(terms, fits) ||
        !add_coefficient(rotation.own, terms[0]) || !add_coefficient(rotation.other, terms[1])) {
      return std::nullopt;
    }
    rotation.partners.push_back(terms[1].feature);
  }
  if (rotation.own.table.empty() || shapes.at(rotation.source) != shapes.at(value))
    return std::nullopt;
  return rotation;
}

bool varies_along(const Rotation& rotation, size_t axis, const SymbolicShapes& shapes) {
  const size_t from_end = shapes.at(rotation.source).size() - axis;
  return std::ranges::any_of(std::array{&rotation.own, &rotation.other}, [&](const auto* own) {
    const Sizes& shape = shapes.at(own->table);
    return from_end <= shape.size() && shape[shape.size() - from_end] != 1;
  });
}

// [batch or 1, tokens or 1, heads * size]
std::string RotationWriter::table(const Rotation& rotation, const Coefficients& coefficients,
                                  int64_t heads) {
  const auto rank = std::ssize(shapes_.at(rotation.source));
  Ints perm = {static_cast<int64_t>(rotation.batch_axis),
               static_cast<int64_t>(rotation.token_axis)};
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != perm[0] && axis != perm[1]) perm.push_back(axis);
  }
  Ints layout = perm;
  layout.push_back(heads);
  std::string& value = tables_[{coefficients, layout}];
  if (!value.empty()) return value;

  value = coefficients.table;
  const Ints missing = axes_from(0, static_cast<size_t>(rank) - shapes_.at(value).size());
  if (!missing.empty()) value = build_.along("Unsqueeze", value, missing);
  if (!std::ranges::is_sorted(perm)) value = build_.transpose(value, perm);
  const int64_t width = shapes_.at(coefficients.table).back().fixed().value_or(0);
  value = build_.reshape(value, {0, 0, width});

  const int64_t size = std::ssize(coefficients.places);
  if (size != width || !std::ranges::equal(coefficients.places, std::views::iota(int64_t{0}, size)))
    value =
        build_.node("Gather", {value, build_.ints(coefficients.places)}, {{"axis", int64_t{2}}});
  const auto row = [&](const auto& number_of) {
    std::vector<float> numbers;
    std::ranges::transform(coefficients.signs, std::back_inserter(numbers), number_of);
    return build_.constant("signs", Tensor::of({size}, numbers));
  };
  if (std::ranges::count(coefficients.signs, 1) != size)
    value = build_.node("Mul", {value, row([](int64_t sign) { return static_cast<float>(sign); })});
  if (coefficients.otherwise != 0 && std::ranges::count(coefficients.signs, 0) > 0) {
    value = build_.node(
        "Add", {value, row([&](int64_t sign) { return sign == 0 ? coefficients.otherwise : 0; })});
  }
  return value = build_.node("Tile", {value, build_.ints({1, 1, heads})});
}

// Runtimes gather blocks much faster than single elements.
std::string RotationWriter::partners_of(const std::string& rows, const Ints& partners,
                                        int64_t heads) {
  const int64_t size = std::ssize(partners);
  const int64_t block = block_size_of(partners);
  Ints places;
  for (int64_t i = 0; i < heads * size; i += block)
    places.push_back((i - i % size + partners[static_cast<size_t>(i % size)]) / block);
  const std::string blocks =
      block == 1 ? rows : build_.reshape(rows, {0, 0, std::ssize(places), block});
  const std::string moved =
      build_.node("Gather", {blocks, build_.ints(places)}, {{"axis", int64_t{2}}});
  return block == 1 ? moved : build_.reshape(moved, {0, 0, heads * size});
}

std::string RotationWriter::write(const Rotation& rotation, const std::string& rows,
                                  int64_t heads) {
  const std::string own = table(rotation, rotation.own, heads);
  const std::string other = table(rotation, rotation.other, heads);
  const std::string partners = partners_of(rows, rotation.partners, heads);
  return build_.node("Add",
                     {build_.node("Mul", {rows, own}), build_.node("Mul", {partners, other})});
}

}  // namespace burnish
