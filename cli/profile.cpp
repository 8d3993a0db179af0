#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int profile_command(const ProfileArgs& args, const Context& context) {
  const Profile result = profile(args.subject, args.data, args.options, context.host);
  context.display.erase();
  print_result(context.json ? result.report : result.summary);
  return kDone;
}

}  // namespace burnish::cli
