#pragma once

#include "burnish/api/host.h"
#include "burnish/base/file.h"
#include "burnish/measure/tasks/task_meter.h"

namespace burnish {

// The tokenizer and the settings that lie with an ONNX file.
SideFiles side_files_near(const fs::path& model);

// With the tokenizer of that tokenizer.json, and its other files, in place of the model's own.
SideFiles with_tokenizer(SideFiles files, const fs::path& tokenizer);

// As a package stores them: without the paths that transformers writes into its settings, and with
// the settings that make transformers keep to tokenizer.json.
SideFiles portable(SideFiles files, ScratchFolder& scratch);

// What is missing or damaged stays empty. A metric that needs it says so.
TaskFacts task_facts_in(const SideFiles& files);

}  // namespace burnish
