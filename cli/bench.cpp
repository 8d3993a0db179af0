#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int bench_command(const BenchArgs& args, const Context& context) {
  if (args.model.empty() == args.model_name.empty()) {
    throw InputError(strf("{}.\nGive it once, as MODEL or as --model-name.",
                          args.model.empty() ? "no model is named" : "the model is named twice"));
  }
  if (args.markdown && context.json)
    throw InputError("--markdown and --json both ask for stdout.\nWrite one of them with -o.");
  for (const fs::path& output : args.outputs) Bench::check_target(output);
  const Bench result = bench(args.model + args.model_name, args.data, args.options, context.host);
  context.display.erase();
  print_result(context.json ? result.report : args.markdown ? result.markdown : result.summary);
  for (const fs::path& output : args.outputs) {
    result.save(output);
    if (!context.quiet) print_status(strf("Saved {}\n", printable(output.string())));
  }
  return kDone;
}

}  // namespace burnish::cli
