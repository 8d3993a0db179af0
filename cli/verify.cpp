#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int verify_command(const VerifyArgs& args, const Context& context) {
  const Package package = load(args.package, {}, context.host);
  const Verification verification = verify(package, args.data, args.options, context.host);
  context.display.erase();
  print_result(context.json ? verification.report : verification.summary);
  return verification.passed ? kDone : kCheckFailed;
}

}  // namespace burnish::cli
