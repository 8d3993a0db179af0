#include "burnish/api/data.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "burnish/api/data_options.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/package.h"
#include "burnish/api/read_samples.h"
#include "burnish/base/format.h"
#include "burnish/base/random.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/batches.h"
#include "burnish/formats/sniff.h"
#include "burnish/workloads/prompts.h"

namespace burnish {
namespace {

constexpr size_t kRandomCalls = 16;
constexpr double kMostRandomElements = 1 << 28;
constexpr int64_t kUsualImageSize = 224;
constexpr int64_t kUsualLength = 64;

std::shared_ptr<const Samples> open_path(const fs::path& path, const Intake& intake,
                                         const Host& host, std::vector<std::string>& skipped) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (!is_folder) File::open(path);
  if (!is_folder && is_array_file(path)) {
    std::vector<std::string> wanted = names_of(intake.inputs);
    wanted.insert(wanted.end(), intake.optional_inputs.begin(), intake.optional_inputs.end());
    wanted.emplace_back(kLabels);
    return open_samples(path, &wanted, &skipped);
  }
  if (fs::is_regular_file(path, ignored)) {
    const FileKind kind = sniff(File::open(path));
    // Lines of text may be HTML.
    if (kind == FileKind::lfs_pointer || (kind == FileKind::html && path.extension() != ".txt")) {
      refuse_failed_download(kind, path.string());
    }
  }
  require_service(!!host.read_samples, "read_samples",
                  path.string() + " is not a .npz, .npy or .safetensors file, and reading it",
                  "give an .npz");
  if (intake.by_task && host.read_task_samples) {
    if (auto samples =
            host.read_task_samples(path, intake.side_files, intake.inputs, intake.options))
      return samples;
  }
  return host.read_samples(path, intake.side_files, intake.inputs, intake.options);
}

std::vector<ValueInfo> settled(const Intake& intake, std::shared_ptr<const Samples> samples) {
  return intake.settle ? intake.settle(std::move(samples)) : intake.inputs;
}

class RandomSamples final : public Samples {
 public:
  RandomSamples(std::vector<ValueInfo> arrays, size_t count, uint64_t seed)
      : arrays_(std::move(arrays)), count_(count), seed_(seed) {}

  size_t size() const override { return count_; }

  TensorMap get(size_t index) const override {
    Random random(Random(seed_).next() + index);
    TensorMap sample;
    for (const ValueInfo& array : arrays_) {
      const Shape shape = fixed_shape(array).value_or(Shape());
      std::vector<double> values(static_cast<size_t>(element_count(shape)));
      for (double& value : values) {
        value = is_float(array.dtype) ? random.normal() : static_cast<double>(random.below(2));
      }
      sample[array.name] = Tensor::of(shape, values).cast(array.dtype);
    }
    return sample;
  }

 private:
  std::vector<ValueInfo> arrays_;
  size_t count_;
  uint64_t seed_;
};

Shape random_shape(const ValueInfo& input, const OptimizeOptions& options,
                   std::vector<std::string>& notes) {
  if (const auto given = options.shapes.find(input.name); given != options.shapes.end()) {
    if (accepts(input, given->second) && element_count(given->second) > 0) return given->second;
    throw InputError(strf("the input '{}' takes {}, not the shape {}.\nCorrect --shape.",
                          input.name, describe(input), to_string(given->second)));
  }
  if (!input.shape) {
    throw InputError(
        strf("the input '{0}' declares no shape.\nGive samples with --data, or a shape "
             "as in --shape {0}=1x3x224x224.",
             input.name));
  }
  Shape shape;
  bool guessed = false;
  for (const Dim& dim : *input.shape) {
    const int64_t usual = input.shape->size() >= 4 ? kUsualImageSize : kUsualLength;
    guessed |= !dim.is_fixed() && !shape.empty();
    shape.push_back(dim.is_fixed() ? dim.size : shape.empty() ? options.batch.value_or(1) : usual);
  }
  if (guessed) {
    notes.push_back(strf("The input '{}' was given the shape {}. Choose another with --shape.",
                         input.name, to_string(shape)));
  }
  return shape;
}

}  // namespace

Dataset open_dataset(const Data& data, const Intake& intake, const std::vector<int64_t>& labels,
                     const Host& host, std::vector<std::string>& notes) {
  std::vector<std::string> unused;
  std::shared_ptr<const Samples> samples;
  const auto* path = std::get_if<fs::path>(&data);
  if (path) samples = open_path(*path, intake, host, unused);
  if (const auto* given = std::get_if<std::shared_ptr<const Samples>>(&data)) samples = *given;
  if (!samples) throw InputError("there are no samples.\nGive them with --data.");
  if (const auto* batches = dynamic_cast<const Batches*>(samples.get())) {
    samples = batches->for_inputs(intake.inputs);
  }
  if (const auto* read = dynamic_cast<const ReadSamples*>(samples.get()); read && intake.reports) {
    notes.insert(notes.end(), read->notes().begin(), read->notes().end());
  }
  try {
    Dataset dataset(samples, settled(intake, samples), labels);
    unused.insert(unused.end(), dataset.unused().begin(), dataset.unused().end());
    if (const auto given = std::ranges::find_first_of(unused, intake.defaults);
        given != unused.end()) {
      throw InputError(
          strf("the samples give '{}', but the model has a default for it, which becomes a "
               "constant.\nRemove that array, or the model's initializer of that name.",
               *given));
    }
    if (!unused.empty()) {
      notes.push_back(strf("Not used, as neither an input nor 'labels': {}.", quoted_list(unused)));
    }
    return dataset;
  } catch (const InputError& error) {
    if (!path) throw;
    const std::string others =
        unused.empty() ? "" : " The file also has " + quoted_list(unused) + ".";
    throw InputError(strf("{}: {}{}", path->string(), error.what(), others));
  }
}

void refuse_guesses(const Dataset& data) {
  if (const std::string guess = data.samples()->guess(); !guess.empty()) throw InputError(guess);
}

Intake intake_of(const Package& package, const DataOptions& options, ScratchFolder& scratch) {
  return {.inputs = package.inputs(),
          .side_files = with_data_options(package.state().side_files, options, scratch),
          .options = options,
          .reports = false};
}

Intake for_prompts(Intake intake, const Generator& generator, bool random,
                   std::vector<std::string>& notes) {
  intake.inputs = prompt_arrays(generator);
  if (random) intake.inputs.resize(1);
  intake.optional_inputs = optional_prompt_arrays(generator);
  intake.settle = [generator, &notes](std::shared_ptr<const Samples> samples) {
    const Prompts prompts(generator, std::move(samples));
    notes.insert(notes.end(), prompts.notes().begin(), prompts.notes().end());
    return prompts.inputs();
  };
  return intake;
}

Dataset random_dataset(const Intake& intake, OptimizeOptions& options,
                       std::vector<std::string>& notes) {
  const std::vector<ValueInfo>& inputs = intake.inputs;
  const auto names = names_of(inputs);
  for (const auto& [name, shape] : options.shapes) {
    const auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    if (input == inputs.end()) {
      throw InputError(strf("--shape names '{}', which is no input.\nChoose from {}.", name,
                            quoted_list(names)));
    }
    if (!options.batch && !shape.empty() && input->shape && !input->shape->empty() &&
        !input->shape->front().is_fixed()) {
      options.batch = static_cast<int>(shape.front());
    }
  }
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const ValueInfo& input : inputs) shapes.push_back(random_shape(input, options, notes));

  double elements = 0;
  for (const Shape& shape : shapes) {
    elements += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  }
  if (elements > kMostRandomElements) {
    throw InputError(
        strf("random inputs would have {:.0f} elements in a call, and the limit is {:.0f}.\nGive "
             "smaller shapes, or real samples with --data.",
             elements, kMostRandomElements));
  }

  // If the inputs share a first size, that is the batch. Otherwise a sample is a whole call.
  const bool batched = !shapes.empty() && std::ranges::all_of(shapes, [&](const Shape& shape) {
    return !shape.empty() && shape.front() == shapes.front().front();
  });
  const size_t rows = batched ? static_cast<size_t>(shapes.front().front()) : 1;
  std::vector<ValueInfo> arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (batched) shapes[i].erase(shapes[i].begin());
    arrays.push_back({inputs[i].name, inputs[i].dtype, fixed_dims(shapes[i])});
  }
  if (options.batch && std::cmp_not_equal(*options.batch, rows)) {
    throw InputError(strf("the inputs' shapes give a batch of {}, not {}.\nLeave out --batch.",
                          rows, *options.batch));
  }
  options.batch = static_cast<int>(rows);
  const auto samples = std::make_shared<RandomSamples>(arrays, kRandomCalls * rows, options.seed);
  return {samples, settled(intake, samples)};
}

}  // namespace burnish
