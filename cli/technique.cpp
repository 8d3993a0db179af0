// The commands prune and quantize.

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/replace.h"
#include "burnish/package/folder.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/names.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

// A hash of the files that the model is read from. One that has none here is known by its name.
std::string origin_of(const std::string& model) {
  std::error_code ignored;
  std::vector<fs::path> files;
  std::vector<std::string> parts;
  if (fs::is_directory(model, ignored)) {
    // Results may be written into that very folder.
    const std::string stem = stem_of(model);
    fs::recursive_directory_iterator entry(model, fs::directory_options::skip_permission_denied);
    for (; entry != fs::end(entry); ++entry) {
      const std::string name = entry->path().filename().string();
      if (name.starts_with('.') || name.ends_with(kPackageEnding) ||
          name.starts_with(stem + ".pruned") || name.starts_with(stem + ".int8")) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file(ignored)) {
        files.push_back(entry->path());
      }
    }
  } else if (!fs::is_regular_file(model, ignored)) {
    parts.push_back(model);
  } else if (model.ends_with(".onnx")) {
    read_onnx(model, &files);
  } else {
    files.emplace_back(model);
  }
  for (const fs::path& file : files) parts.push_back(hash_file(file));
  std::ranges::sort(parts);
  return hash_bytes(join(parts));
}

int run_change(const Arguments& args, const char* ending, const Context& context,
               const std::function<Changed()>& change) {
  const fs::path output = args.output.value_or(stem_of(args.model) + ending);
  check_file_target(output);
  for (const fs::path& given : {fs::path(args.model), std::get<fs::path>(args.data)}) {
    if (std::error_code ignored; fs::equivalent(given, output, ignored)) {
      throw InputError(
          strf("the output {} is one of the inputs.\nName another file with -o.", output.string()));
    }
  }
  const std::string origin = args.output ? "" : origin_of(args.model);
  if (!args.output) require_origin(output, origin);

  const Changed changed = change();
  context.display.erase();
  std::vector<fs::path> files;
  try {
    if (changed.passed) files = replace_onnx(*changed.model, output, origin);
  } catch (const NameTaken& taken) {
    const fs::path instead = free_name(output);
    replace_onnx(*changed.model, instead, origin);
    fail_after_saving(taken, instead);
  }
  for (const fs::path& file : files) {
    const fs::path shown = output.parent_path() / file.filename();
    if (!context.quiet) print_status(strf("Saved {}\n", printable(shown.string())));
  }
  print_result(context.json ? changed.report : changed.summary);
  return changed.passed ? kDone : kCheckFailed;
}

}  // namespace

int prune_command(const Arguments& args, const Context& context) {
  return run_change(args, ".pruned.onnx", context,
                    [&] { return prune(args.model, args.data, args.prune, context.host); });
}

int quantize_command(const Arguments& args, const Context& context) {
  return run_change(args, ".int8.onnx", context,
                    [&] { return quantize(args.model, args.data, args.quantize, context.host); });
}

}  // namespace burnish::cli
