// Optimizes a model on samples, saves the package, loads it again and runs it on zeros.

#include <burnish/burnish.h>

#include <cstring>
#include <exception>
#include <filesystem>
#include <iostream>

namespace {

// Each dynamic axis gets the size 1.
burnish::Tensor zeros(const burnish::ValueInfo& input) {
  burnish::Shape shape;
  for (const burnish::Dim& dim : input.shape.value()) {
    shape.push_back(dim.is_fixed() ? dim.size : 1);
  }
  auto tensor = burnish::Tensor::uninitialized(input.dtype, shape);
  std::memset(tensor.mutable_data(), 0, tensor.bytes().size());
  return tensor;
}

void run(const char* model, const std::filesystem::path& samples, const char* folder) {
  burnish::OptimizeOptions options;
  options.max_drop = 0.01;
  const burnish::Package optimized = burnish::optimize(model, samples, options);
  std::cout << optimized.summary();
  optimized.save(folder);

  const burnish::Package package = burnish::load(folder);
  burnish::TensorMap inputs;
  for (const burnish::ValueInfo& input : package.inputs()) inputs[input.name] = zeros(input);
  for (const auto& [name, tensor] : package.run(inputs)) {
    std::cout << name << ": " << burnish::describe(tensor) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: example MODEL.onnx SAMPLES.npz OUT.burnish\n";
    return 2;
  }
  try {
    run(argv[1], argv[2], argv[3]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
