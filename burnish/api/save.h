#pragma once

#include "burnish/burnish.h"
#include "burnish/package/update.h"

namespace burnish {

// As Package::save, with the host's runtimes and warnings.
fs::path save_as(const Package& package, const fs::path& folder, NamedBy named_by,
                 const Host& host);

// For a folder that a search has just written, so that it is saved as that search's result is.
Package load_search_result(const fs::path& folder, const Host& host);

// For a folder whose name Burnish chose, before any work: throws InputError if it is already clear
// that the model's package cannot go there.
void check_default_package(const std::string& model, const fs::path& folder, const Host& host);

}  // namespace burnish
