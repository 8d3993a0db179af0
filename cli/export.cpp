#include <nlohmann/json.hpp>

#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/package/same_model.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/names.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

constexpr std::string_view kExportSettings = "settings.json";

// Of all but the settings, which hold it.
std::string hash_of_export(const fs::path& folder) {
  std::set<std::string> parts;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (name == kExportSettings) continue;
    parts.insert(name + (entry.is_regular_file() ? hash_file(entry.path()) : ""));
  }
  return hash_bytes(join({parts.begin(), parts.end()}));
}

bool is_export_of(const fs::path& folder, const PackageFolder& package) {
  if (std::error_code ignored; !fs::is_regular_file(folder / kExportSettings, ignored))
    return false;
  try {
    const Json origin = Json::parse(read_file(folder / kExportSettings)).at("origin");
    return has_model_hash(package, origin.at("model")) &&
           origin.at("files") == hash_of_export(folder);
  } catch (const Json::exception&) {
    return false;
  }
}

void record_origin(const fs::path& folder, const PackageFolder& package) {
  Json settings = Json::parse(read_file(folder / kExportSettings));
  settings["origin"] = {{"model", model_hashes(package)}, {"files", hash_of_export(folder)}};
  write_file_atomically(folder / kExportSettings, [&](const fs::path& file) {
    write_file(file, json_text(settings) + "\n");
  });
}

// It replaces only this model's earlier export there, as that was written.
Exported export_to_default(const Package& package, const fs::path& folder, const Arguments& args,
                           const Host& host) {
  check_folder_target(folder);
  // Exports to one default folder take turns. The folder's own lock is for the write.
  const TargetLock turn(fs::path(folder) += ".default");
  const PackageFolder& source = package.state().folder;
  if (fs::exists(folder) && !fs::is_empty(folder) && !is_export_of(folder, source)) {
    throw NameTaken(
        strf("{0} exists, and is not an earlier export of this model.\nName another folder with "
             "-o, or give -o {0} to replace it.",
             folder.string()));
  }
  Exported exported = export_package(package, folder, args.exported, args.data, host);
  record_origin(folder, source);
  return exported;
}

Exported export_as_asked(const Package& package, const Arguments& args, const Host& host) {
  const std::string name = stem_of(fs::weakly_canonical(args.package).string());
  ExportOptions options = args.exported;
  if (options.to == "triton") {
    if (options.name.empty()) options.name = name;
  } else if (!args.output) {
    return export_to_default(package, name + "-" + options.to, args, host);
  }
  return export_package(package, args.output.value_or("model_repository"), options, args.data,
                        host);
}

}  // namespace

int export_command(const Arguments& args, const Context& context) {
  const Package package = load(args.package, args.load, context.host);
  const Exported exported = export_as_asked(package, args, context.host);
  context.display.erase();
  print_result(context.json ? exported.report : exported.summary);
  return kDone;
}

}  // namespace burnish::cli
