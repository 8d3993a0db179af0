#include "burnish/formats/batches.h"

#include <algorithm>
#include <cctype>
#include <optional>

namespace burnish {
namespace {

// An input, and the shape of its array in each call.
struct Fed {
  const ValueInfo* input;
  std::string array;
  std::vector<Shape> shapes;

  bool is_scalar() const { return std::ranges::any_of(shapes, &Shape::empty); }
  Dim first_axis() const { return input->shape && !is_scalar() ? input->shape->front() : Dim{}; }
};

bool axis_is_called(const Dim& axis, std::initializer_list<std::string_view> words) {
  std::string name;
  for (const unsigned char c : axis.name) name += static_cast<char>(std::tolower(c));
  return std::ranges::any_of(words, [&](auto word) { return name.find(word) != name.npos; });
}

bool is_called_batch(const Dim& axis) {
  return axis_is_called(axis, {"batch"}) || axis.name == "N" || axis.name == "B";
}

// What the declaration says against a first axis that counts samples.
bool lacks_batch_axis(const Fed& fed) {
  if (fed.is_scalar()) return true;
  if (!fed.input->shape) return false;
  const std::vector<Dim>& axes = *fed.input->shape;
  if (is_called_batch(axes.front())) return false;
  const bool is_image = axes.size() == 3 && axes.front().size == 3;
  const auto names_batch = [](const Dim& axis) { return axis_is_called(axis, {"batch"}); };
  if (is_image || std::ranges::any_of(axes, names_batch)) return true;
  // Exporters name an axis after its input, which says nothing of what it counts.
  return !axes.front().name.starts_with(fed.input->name + "_") &&
         axis_is_called(axes.front(), {"seq", "time", "len", "token", "frame", "node", "edge",
                                       "height", "channel"});
}

bool have_same_rows(const Fed& a, const Fed& b) {
  return !a.is_scalar() && !b.is_scalar() &&
         std::ranges::equal(
             a.shapes, b.shapes, {}, [](const Shape& shape) { return shape[0]; },
             [](const Shape& shape) { return shape[0]; });
}

// Whether the model takes the arrays as they are.
bool are_calls(const std::vector<Fed>& feds) {
  return std::ranges::all_of(feds, [&](const Fed& fed) {
    const auto fits = [&](const Shape& shape) { return accepts(*fed.input, shape); };
    const auto agrees = [&](const Fed& other) {
      const std::string name = fed.first_axis().name;
      return name.empty() || name != other.first_axis().name || have_same_rows(fed, other);
    };
    return std::ranges::all_of(fed.shapes, fits) && std::ranges::all_of(feds, agrees);
  });
}

// The arrays that all rows of a call share. Nothing if a call cannot be divided into rows.
std::optional<std::set<std::string>> settings_among(const std::vector<Fed>& feds, bool labelled) {
  std::set<std::string> settings;
  if (feds.empty() || !are_calls(feds)) return settings;
  const auto named = std::ranges::find_if(feds, is_called_batch, &Fed::first_axis);
  const Fed& leader = named == feds.end() ? feds.front() : *named;
  for (const Fed& fed : feds) {
    const Dim first = fed.first_axis();
    if (!have_same_rows(fed, leader)) {
      if (named == feds.end() || !(fed.is_scalar() || fixed_shape(*fed.input))) return std::nullopt;
      settings.insert(fed.array);
      continue;
    }
    // The batch may only happen to have a fixed axis's size.
    const bool by_chance = std::max(first.size, leader.first_axis().size) > 1 &&
                           first.is_fixed() != leader.first_axis().is_fixed();
    if (by_chance || (lacks_batch_axis(fed) && !labelled)) return std::nullopt;
  }
  return settings;
}

}  // namespace

void Batches::append(const TensorMap& arrays) {
  auto& call = calls_.emplace_back();
  for (const auto& [name, tensor] : arrays) {
    const FileRange bytes{file_, file_->size(), tensor.bytes().size()};
    file_->append(tensor.bytes());
    call.try_emplace(name, ArrayLayout{tensor.dtype(), tensor.shape()}, bytes);
  }
}

std::shared_ptr<const Samples> Batches::for_inputs(const std::vector<ValueInfo>& inputs) const {
  auto result = std::make_shared<Batches>(*this);
  std::vector<Fed> feds;
  for (const ValueInfo& input : inputs) {
    Fed fed{&input, input.name};
    for (const auto& call : calls_) {
      if (!call.contains(fed.array) && inputs.size() == 1) fed.array.clear();
      if (!call.contains(fed.array)) return result;
      fed.shapes.push_back(call.at(fed.array).shape());
    }
    feds.push_back(std::move(fed));
  }
  // A class number for each row shows that the rows are samples.
  const bool labelled = !feds.empty() && std::ranges::all_of(calls_, [&](const auto& call) {
    const Shape& rows = call.at(feds.front().array).shape();
    return call.contains(kLabels) && !rows.empty() && call.at(kLabels).shape() == Shape{rows[0]};
  });
  const auto settings = settings_among(feds, labelled);
  if (!settings) return result;

  result->settings_ = *settings;
  for (size_t call = 0; call < calls_.size(); ++call) {
    std::map<std::string, Shape> divided = shapes(call);
    for (const std::string& name : *settings) divided.erase(name);
    const size_t rows = count_samples(divided);
    for (size_t row = 0; row < rows; ++row) result->rows_.push_back({call, row});
  }
  return result;
}

Tensor Batches::array(size_t index, const std::string& name) const {
  const auto [call, row] = place(index);
  const StoredArray& stored = calls_.at(call).at(name);
  return is_whole(name) ? stored.whole() : stored.row(row);
}

TensorMap Batches::get(size_t index) const {
  TensorMap sample;
  for (const auto& [name, stored] : calls_.at(place(index).call)) sample[name] = array(index, name);
  return sample;
}

std::map<std::string, Shape> Batches::shapes(size_t index) const {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, stored] : calls_.at(place(index).call)) {
    shapes[name] = is_whole(name) ? stored.shape() : stored.row_shape();
  }
  return shapes;
}

}  // namespace burnish
