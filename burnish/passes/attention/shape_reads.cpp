#include "burnish/passes/attention/shape_reads.h"

#include <algorithm>
#include <map>

#include "burnish/ir/builder.h"

namespace burnish {

void drop_views_kept_for_their_shape(Model& model, const SymbolicShapes& shapes) {
  const Graph source = model.graph;
  const GraphIndex index(source);
  std::map<Size, std::pair<std::string, int64_t>> input_axes;
  for (const ValueInfo& input : source.inputs) {
    if (!shapes.contains(input.name)) continue;
    int64_t axis = 0;
    for (const Size& size : shapes.at(input.name)) input_axes.try_emplace(size, input.name, axis++);
  }
  const auto is_at_hand = [&](const Size& size) {
    return size.is_known() && (size.fixed() || input_axes.contains(size));
  };
  const auto reads_shape = [](const Node* node) { return node->is("Shape"); };

  Builder build(model);
  for (const Node& view : source.nodes) {
    if (!view.is("Transpose") && !view.is("Reshape")) continue;
    const std::string& value = view.outputs[0];
    if (index.is_output(value) || !shapes.contains(value) || shapes.at(value).empty() ||
        !std::ranges::all_of(shapes.at(value), is_at_hand) ||
        !std::ranges::all_of(index.readers(value), reads_shape)) {
      continue;
    }
    std::vector<std::string> sizes;
    for (const Size& size : shapes.at(value)) {
      if (const auto number = size.fixed()) {
        sizes.push_back(build.ints({*number}));
      } else {
        const auto& [input, axis] = input_axes.at(size);
        sizes.push_back(build.slice(build.node("Shape", {input}), 0, axis, axis + 1));
      }
    }
    const std::string whole = build.node("Concat", sizes, {{"axis", int64_t{0}}});
    for (const Node* reader : index.readers(value)) {
      build.node("Slice",
                 {whole, build.ints({reader->get<int64_t>("start", 0)}),
                  build.ints({reader->get<int64_t>("end", INT64_MAX)})},
                 {}, build.redefine(reader->outputs[0]));
    }
  }
  build.finish();
}

}  // namespace burnish
