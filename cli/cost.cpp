#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int cost_command(const CostArgs& args, const Context& context) {
  const Cost result = cost(args.subject, args.example, args.options, context.host);
  context.display.erase();
  if (args.output) result.save(*args.output);
  print_result(context.json ? result.report : result.summary);
  return kDone;
}

}  // namespace burnish::cli
