#pragma once

#include "burnish/base/file.h"
#include "burnish/burnish.h"

namespace burnish {

// Throws InputError for a value that no reader could use, or a file that is not there.
void check_data_options(const DataOptions& options);

// The options become side files, so a package keeps them: classes.txt, the tokenizer's, and
// preprocessing.json, whose other keys stay.
SideFiles with_data_options(SideFiles files, const DataOptions& options, ScratchFolder& scratch);

}  // namespace burnish
