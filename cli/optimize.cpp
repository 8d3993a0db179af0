#include <nlohmann/json.hpp>

#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/package/folder.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/output.h"

namespace burnish::cli {

std::string stem_of(const std::string& model) {
  if (!model.starts_with(kHubPrefix)) return fs::path(model).stem().string();
  const size_t slash = model.find('/');
  const size_t name = slash == std::string::npos ? kHubPrefix.size() : slash + 1;
  return model.substr(name, model.find('/', name) - name);
}

int optimize_command(const OptimizeArgs& args, const Context& context) {
  const fs::path output = args.output.value_or(stem_of(args.model) + ".burnish");
  check_package_target(output);

  Host host = context.host;
  host.stop_requested = OnInterrupt::stop_requested;
  if (host.download) {
    // A download does not poll, and there is nothing to save yet.
    host.download = [&](const std::string& name) {
      const OnInterrupt at_once(OnInterrupt::Action::end_process);
      return context.host.download(name);
    };
  }
  if (host.import_model) {
    host.import_model = [&](const std::string& model, const fs::path& folder) {
      const OnInterrupt at_once(OnInterrupt::Action::end_process);
      return context.host.import_model(model, folder);
    };
  }

  const OnInterrupt interrupt(OnInterrupt::Action::request_stop);
  const Package package = optimize(args.model, args.data, args.options, host);
  context.display.erase();
  // Saving will refuse, but the table still tells which of the framework's runners is fastest.
  if (package.state().variants.empty() && !context.json) print_result(package.summary());
  package.save(output);
  if (!context.quiet) print_status(strf("Saved {}\n", printable(output.string())));
  print_result(context.json ? package.report() : package.summary());
  const bool missed =
      args.options.max_latency &&
      nlohmann::json::parse(package.report()).at("latency_limit").at("met") == false;
  return missed ? kCheckFailed : kDone;
}

}  // namespace burnish::cli
