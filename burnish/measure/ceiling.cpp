#include "burnish/measure/ceiling.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/passes/quantize/dynamic.h"

namespace burnish {
namespace {

// A chain is long enough to hide the conversions at its ends.
constexpr int kLinks = 8;
constexpr int kCeilingBursts = 4;

struct Product {
  const char* op;
  const char* attributes;
  Shape input;  // and the output's
  Shape weight;
  int64_t inner;  // multiplications for each element of the output
};

std::string chain_text(const Product& product, bool integer) {
  std::string text = strf("x0 = input f32{}\n", to_string(product.input));
  text += "step = const f32[] 0.01; zero = const u8[] 0; none = const i8[] 0\n";
  const std::string shape = to_string(product.weight);
  text += integer ? strf("bytes = const i8{} 1; w = DequantizeLinear(bytes, step, none)\n", shape)
                  : strf("w = random f32{} scale=0.03\n", shape);
  const auto rounded = [&](int i) {
    if (!integer) return strf("y{0} = Relu(x{0})\n", i);
    return strf(
        "q{0} = QuantizeLinear(x{0}, step, zero); y{0} = DequantizeLinear(q{0}, step, zero)\n", i);
  };
  for (int i = 0; i < kLinks; ++i) {
    text += rounded(i) + strf("x{} = {}(y{}, w) {}\n", i + 1, product.op, i, product.attributes);
  }
  return text + rounded(kLinks) + strf("output y{} f32\n", kLinks);
}

// Likewise with a range for each row. Weights of 1 allow the fastest kernel.
Model dynamic_chain(const Product& product) {
  Model model = parse_text(strf("x0 = input f32{}\nbytes = const i8{} 1\noutput x0",
                                to_string(product.input), to_string(product.weight)));
  const Graph start = model.graph;
  const Tensor terms = Tensor::of<float>({product.inner}, std::vector(product.inner, 0.002F));
  Builder build(model);
  for (int i = 0; i < kLinks; ++i) {
    const QuantizedRows rows = quantize_rows(build, strf("x{}", i), GraphIndex(start));
    build.append(write_dynamic_product(build, rows,
                                       {"", "link", "bytes", terms, terms, strf("x{}", i + 1)}));
  }
  model.graph.outputs = {{strf("x{}", kLinks), DType::f32}};
  return model;
}

double best_rate(Runtime& runtime, const fs::path& model, const Settings& settings,
                 const Product& product) {
  const auto session = runtime.prepare(model, settings);
  const auto elements = element_count(product.input);
  session->stage({{{"x0", Tensor::of(product.input, std::vector<float>(elements, 0.5F))}}});
  double seconds = INFINITY;
  for (int burst = 0; burst < kCeilingBursts; ++burst)
    seconds = std::min(seconds, session->time(0, 1));
  return static_cast<double>(kLinks * elements * product.inner) / seconds;
}

}  // namespace

std::optional<double> Ceilings::rate(const std::string& arithmetic) {
  const auto [entry, is_new] = rates_.try_emplace(arithmetic);
  if (!is_new) return entry->second;

  const bool integer = arithmetic == "int8";
  const Settings settings{threads_, integer ? "f32" : arithmetic};
  // More cores need more work each.
  const int64_t rows = std::max(1, threads_ / 2);
  ScratchFolder scratch;
  const auto measure = [&](const Product& product, const Model& chain, const auto& can_run) {
    const fs::path model = write_onnx(chain, scratch.new_path(".onnx")).front();
    for (const auto& runtime : runtimes_) {
      if (!can_run(runtime->traits())) continue;
      const auto precisions = runtime->availability().precisions;
      if (std::ranges::count(precisions, settings.precision) == 0) continue;
      try {
        entry->second =
            std::max(entry->second.value_or(0), best_rate(*runtime, model, settings, product));
      } catch (const RuntimeFailure& failure) {
        // The others still set a ceiling, and without any the report shows none.
        excuse(failure);
      }
    }
  };
  const Product convolution{"Conv", "pads=[1,1,1,1]", {rows, 128, 32, 32}, {128, 128, 3, 3}, 1152};
  const Product matrices{"MatMul", "", {1, rows * 512, 512}, {512, 512}, 512};
  for (const Product& product : {convolution, matrices}) {
    const Model chain = parse_text(chain_text(product, integer));
    measure(product, chain, [&](const RuntimeTraits& traits) {
      return integer ? traits.has_static_int8 : !traits.suits || traits.suits(chain);
    });
  }
  if (integer)
    measure(matrices, dynamic_chain(matrices), std::mem_fn(&RuntimeTraits::has_dynamic_int8));
  return entry->second;
}

}  // namespace burnish
