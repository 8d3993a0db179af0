#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int verify_command(const VerifyArgs& args, const Context& context) {
  if (args.markdown && context.json)
    throw InputError("--markdown and --json both ask for stdout.\nWrite one of them with -o.");
  for (const fs::path& output : args.outputs) {
    if (output.extension() != ".md" && output.extension() != ".json")
      throw InputError(strf("{} has no known ending.\nName a .md or .json file.", output.string()));
    check_file_target(output);
  }
  const Package package = load(args.package, args.load, context.host);
  const Verification verification = verify(package, args.data, args.options, context.host);
  context.display.erase();
  print_result(context.json    ? verification.report
               : args.markdown ? verification.markdown
                               : verification.summary);
  for (const fs::path& output : args.outputs) {
    const std::string text =
        output.extension() == ".md" ? verification.markdown : verification.report + "\n";
    write_file_atomically(output, [&](const fs::path& file) { write_file(file, text); });
  }
  return verification.passed ? kDone : kCheckFailed;
}

}  // namespace burnish::cli
