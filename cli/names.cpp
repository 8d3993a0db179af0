#include "cli/names.h"

#include "burnish/api/source.h"
#include "burnish/base/format.h"
#include "burnish/package/folder.h"
#include "cli/commands.h"

namespace burnish::cli {

std::string stem_of(const std::string& model) {
  std::string stem;
  if (model.starts_with(kHubPrefix)) {
    const std::string id = model.substr(0, model.find('@')).substr(kHubPrefix.size());
    const size_t name = id.find('/') + 1;
    stem = id.substr(name, id.find('/', name) - name);
  } else if (std::error_code ignored; fs::is_directory(model, ignored)) {
    fs::path folder = fs::absolute(model).lexically_normal();
    if (!folder.has_filename()) folder = folder.parent_path();
    stem = folder.extension() == kPackageEnding ? folder.stem() : folder.filename();
  } else {
    stem = fs::path(model).stem();
  }
  return stem.empty() ? "model" : stem;
}

void fail_after_saving(const NameTaken& taken, const fs::path& instead) {
  const std::string_view message = taken.what();
  throw InputError(strf("{}\nThe result was saved as {}. Rename it, and next time give -o.",
                        message.substr(0, message.find('\n')), instead.string()));
}

}  // namespace burnish::cli
