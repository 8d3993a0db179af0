// The commands that only measure a model: verify, bench, profile and cost.

#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

void require_one_format(const Arguments& args, const Context& context) {
  if (args.markdown && context.json)
    throw InputError("--markdown and --json both ask for stdout.\nWrite one of them with -o.");
}

}  // namespace

int verify_command(const Arguments& args, const Context& context) {
  require_one_format(args, context);
  for (const fs::path& output : args.outputs) {
    if (output.extension() != ".md" && output.extension() != ".json")
      throw InputError(strf("{} has no known ending.\nName a .md or .json file.", output.string()));
    check_file_target(output);
  }
  const Host host = ready_for_changes(args, context);
  const Package package = load(args.package, args.load, context.host);
  const Verification result = verify(package, args.data, args.verify, host);
  context.display.erase();
  print_result(context.json ? result.report : args.markdown ? result.markdown : result.summary);
  for (const fs::path& output : args.outputs) {
    const std::string text = output.extension() == ".md" ? result.markdown : result.report + "\n";
    write_file_atomically(output, [&](const fs::path& file) { write_file(file, text); });
  }
  write_changes(package, args.verify.data_options, args, context);
  return result.passed ? kDone : kCheckFailed;
}

int bench_command(const Arguments& args, const Context& context) {
  if (args.model.empty() == args.model_name.empty()) {
    throw InputError(strf("{}.\nGive it once, as MODEL or as --model-name.",
                          args.model.empty() ? "no model is named" : "the model is named twice"));
  }
  require_one_format(args, context);
  for (const fs::path& output : args.outputs) Bench::check_target(output);
  const Bench result = bench(args.model + args.model_name, args.data, args.bench, context.host);
  context.display.erase();
  print_result(context.json ? result.report : args.markdown ? result.markdown : result.summary);
  for (const fs::path& output : args.outputs) {
    result.save(output);
    if (!context.quiet) print_status(strf("Saved {}\n", printable(output.string())));
  }
  return kDone;
}

int profile_command(const Arguments& args, const Context& context) {
  const Profile result = profile(args.model, args.data, args.profile, context.host);
  context.display.erase();
  print_result(context.json ? result.report : result.summary);
  return kDone;
}

int cost_command(const Arguments& args, const Context& context) {
  const Cost result = cost(args.model, args.data, args.cost, context.host);
  context.display.erase();
  if (args.output) result.save(*args.output);
  print_result(context.json ? result.report : result.summary);
  return kDone;
}

}  // namespace burnish::cli
