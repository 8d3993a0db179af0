#include "burnish/api/save.h"

#include "burnish/api/job_resources.h"
#include "burnish/api/merge.h"
#include "burnish/api/package.h"

namespace burnish {

fs::path save_as(const Package& package, const fs::path& folder, NamedBy named_by,
                 const Host& host) {
  require_variants(package.state(), "saved");
  const auto differ = [&](const PackageFolder& a, const PackageFolder& b) {
    return answers_differ(a, b, host);
  };
  const Updated updated = update_package(package.state().folder, folder, named_by, differ);
  for (const std::string& note : updated.notes) warn(host, note);
  return updated.folder;
}

fs::path Package::save(const fs::path& folder) const {
  return save_as(*this, folder, NamedBy::user, {});
}

Package load_search_result(const fs::path& folder, const Host& host) {
  auto state = std::make_shared<Package::State>();
  state->folder = read_package(folder);
  return open_new_package(std::move(state), host);
}

void check_default_package(const std::string& model, const fs::path& folder, const Host& host) {
  check_package_target(folder);
  std::error_code ignored;
  const bool is_onnx = model.ends_with(".onnx") && fs::is_regular_file(model, ignored);
  if (!is_package(folder)) return;
  const std::optional<PackageFolder> older = package_at(folder);
  if (!older || (is_onnx && is_another_model(model, *older, host))) fail_as_another_models(folder);
}

}  // namespace burnish
