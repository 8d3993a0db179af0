#pragma once

#include <memory>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/burnish.h"
#include "burnish/measure/dataset.h"
#include "burnish/workloads/generator.h"

namespace burnish {

inline bool is_given(const Data& data) { return !std::holds_alternative<std::monostate>(data); }

// What samples are read for.
struct Intake {
  std::vector<ValueInfo> inputs;
  SideFiles side_files;
  DataOptions options;
  // A framework's model shows its real inputs only once it has seen the samples.
  std::vector<std::string> optional_inputs;
  std::function<std::vector<ValueInfo>(std::shared_ptr<const Samples>)> settle;
  // Whether the notes go into a report, and so repeat what a reader has warned of.
  bool reports = true;
  std::vector<std::string> defaults;  // inputs that have become constants, which no sample may give
  bool by_task = true;  // or else each row of a table is one sample, whatever the model's task
};

// Opens the samples and binds them to the inputs. `data` must not be empty. What the user should
// know, such as arrays that go unused, is added to `notes`.
Dataset open_dataset(const Data& data, const Intake& intake, const std::vector<int64_t>& labels,
                     const Host& host, std::vector<std::string>& notes);

// Throws InputError if the samples rest on a guess.
void refuse_guesses(const Dataset& data);

// For a package: with its own side files, and the options in their place.
Intake intake_of(const Package& package, const DataOptions& options, ScratchFolder& scratch);

// With prompts in place of its inputs; with `random`, for made-up ones. What is cut goes into
// `notes`, which must outlast it.
Intake for_prompts(Intake intake, const Generator& generator, bool random,
                   std::vector<std::string>& notes);

// Seeded inputs: normal floats, and integers of 0 or 1. `options.shapes` gives whole input shapes;
// a dynamic size that it leaves open gets a usual value, and a note.
Dataset random_dataset(const Intake& intake, OptimizeOptions& options,
                       std::vector<std::string>& notes);

}  // namespace burnish
