// The commands prune and quantize.

#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

int run_change(const ChangeArgs& args, const char* ending, const Context& context,
               const std::function<Changed()>& change) {
  const fs::path output = args.output.value_or(stem_of(args.model) + ending);
  check_file_target(output);
  for (const fs::path& given : {fs::path(args.model), args.data}) {
    if (std::error_code ignored; fs::equivalent(given, output, ignored)) {
      throw InputError(
          strf("the output {} is one of the inputs.\nName another file with -o.", output.string()));
    }
  }
  const Changed changed = change();
  context.display.erase();
  for (const fs::path& file : changed.passed ? changed.save(output) : std::vector<fs::path>()) {
    const fs::path shown = output.parent_path() / file.filename();
    if (!context.quiet) print_status(strf("Saved {}\n", printable(shown.string())));
  }
  print_result(context.json ? changed.report : changed.summary);
  return changed.passed ? kDone : kCheckFailed;
}

}  // namespace

int prune_command(const ChangeArgs& args, const PruneOptions& options, const Context& context) {
  return run_change(args, ".pruned.onnx", context,
                    [&] { return prune(args.model, args.data, options, context.host); });
}

int quantize_command(const ChangeArgs& args, const QuantizeOptions& options,
                     const Context& context) {
  return run_change(args, ".int8.onnx", context,
                    [&] { return quantize(args.model, args.data, options, context.host); });
}

}  // namespace burnish::cli
