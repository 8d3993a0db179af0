#include "tests/fuzz/targets.h"

#include <array>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/engine/partition.h"
#include "burnish/engine/program.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/cache.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/formats/xla/outline.h"
#include "burnish/formats/xla/stablehlo.h"
#include "burnish/ir/text.h"
#include "burnish/ir/validate.h"
#include "burnish/package/manifest.h"
#include "burnish/workloads/speech.h"

namespace burnish {
namespace {

fs::path file_named(const char* name) {
  static const ScratchFolder scratch;
  return scratch.path() / name;
}

fs::path file_with(std::string_view bytes) {
  fs::remove(file_named("input"));
  write_file(file_named("input"), bytes);
  return file_named("input");
}

// What was read must be read again once it is written.
void parse_onnx_file(std::string_view bytes) {
  const Model model = read_onnx(file_with(bytes));
  find_defect(model);
  const std::string text = to_text(model, {.max_elements = 64});
  const fs::path written = write_onnx(model, file_named("written")).front();
  try {
    if (to_text(read_onnx(written), {.max_elements = 64}) != text)
      throw InternalError("the model has changed by being written.");
  } catch (const InputError& error) {
    throw InternalError(error.what());
  }
}

void parse_hlo(std::string_view bytes) {
  starts_like_hlo(bytes);
  outline_of_hlo(bytes);
}

void parse_stablehlo(std::string_view text) {
  try {
    outline_of_stablehlo(text);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the importer has its own checks.
  }
  const StableHloInterface interface = stablehlo_interface(text);
  std::vector<StableHloArgument> arguments;
  for (const ValueInfo& input : interface.inputs) arguments.push_back({input});
  import_stablehlo(text, arguments, names_of(interface.outputs));
}

void parse_arrays(std::string_view bytes) {
  const fs::path file = file_with(bytes);
  read_arrays(file);
  const auto samples = open_samples(file);
  if (samples->size() > 0) samples->get(samples->size() - 1);
}

// Without a checksum that fits, nothing behind it would be reached.
void parse_manifest_text(std::string_view text) {
  const std::string with_checksum = sealed(std::string(text));
  manifest_text(parse_manifest(with_checksum.empty() ? text : with_checksum, "package"));
}

// A package's `call`. Reading it as speech reads the settings for text first.
void parse_generation_settings(std::string_view text) {
  constexpr int64_t kWords = 1000;
  try {
    read_speech(parse_shallow_json(text), kWords);
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

void parse_cache_entry(std::string_view bytes) {
  const fs::path entries = file_named("cache") / "entries";
  fs::create_directories(entries);
  fs::rename(file_with(bytes), entries / "key");
  Cache(entries.parent_path(), 1).find("key");
}

void parse_text_form(std::string_view text) {
  const Model model = parse_text(text);
  find_defect(model);
  to_text(model, {.max_elements = 64});
}

Tensor small_input(const ValueInfo& input) {
  Shape shape;
  for (const Dim& dim : input.shape.value_or(std::vector<Dim>()))
    shape.push_back(dim.is_fixed() ? dim.size : 3);
  if (element_count(shape) > 10'000) throw Unsupported("an input is large.");
  std::vector<float> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 3 == 1 ? 0 : 1;
  return Tensor::of(shape, values).cast(input.dtype);
}

}  // namespace

bool runs_in_engine(const Model& model) {
  constexpr size_t kMostBytes = size_t{8} << 20;
  const auto no_types = [](const std::vector<std::string>&) { return engine::ValueTypes(); };
  try {
    const engine::Partition parts = engine::partition(model, no_types);
    for (const Model& region : parts.regions) {
      const engine::Program program(region, engine::best_kernel_set(), kMostBytes);
      std::vector<Tensor> inputs;
      for (const ValueInfo& input : program.inputs()) inputs.push_back(small_input(input));
      engine::Team alone;
      program.run(inputs, alone);
    }
    return !parts.rest;
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr auto kTargets = std::to_array<FuzzTarget>({
      {"onnx", parse_onnx_file},
      {"hlo", parse_hlo},
      {"stablehlo", parse_stablehlo},
      {"npy", parse_arrays},
      {"npz", parse_arrays},
      {"safetensors", parse_arrays},
      {"manifest", parse_manifest_text},
      {"generation", parse_generation_settings},
      {"cache", parse_cache_entry},
      {"text", parse_text_form},
      {"engine", [](std::string_view bytes) { runs_in_engine(parse_onnx(bytes)); }},
  });
  return kTargets;
}

void try_to_parse(const FuzzTarget& target, std::string_view bytes) {
  try {
    target.parse(bytes);
  } catch (const InputError&) {   // NOLINT(bugprone-empty-catch)
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace burnish
