#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/api/package.h"
#include "burnish/api/subject.h"
#include "burnish/base/format.h"
#include "burnish/package/folder.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

// A package gains its machine where it lies.
fs::path package_for(const std::string& model) {
  return is_package(model) ? model : stem_of(model) + ".burnish";
}

FleetOrder order_of(const OptimizeArgs& args) {
  check_options(args.options, args.data);
  FleetOrder order{args.ray, args.nodes, args.models};
  order.options = args.options;
  if (const auto* path = std::get_if<fs::path>(&args.data)) order.data = *path;
  for (const std::string& model : args.models) {
    fs::path package = args.output.value_or(package_for(model));
    if (args.output && args.models.size() > 1) package /= stem_of(model) + ".burnish";
    if (std::ranges::count(order.packages, package) > 0) {
      throw InputError(
          strf("two models would be saved as {}.\nRename one of them.", package.string()));
    }
    check_package_target(package);
    order.packages.push_back(package);
  }
  return order;
}

int optimize_on_ray(const OptimizeArgs& args, const Context& context) {
  if (!context.host.optimize_on_ray) {
    throw Unsupported(
        "--ray needs the service optimize_on_ray.\nUse the burnish command that pip installs.");
  }
  FleetOrder order = order_of(args);
  order.quiet = context.quiet;
  context.host.optimize_on_ray(order);
  Json packages = Json::array();
  std::vector<std::string> texts;
  for (const fs::path& folder : order.packages) {
    const Manifest manifest = read_manifest(folder).manifest;
    Json reports = Json::array();
    for (const Machine& machine : manifest.machines) reports.push_back(Json::parse(machine.report));
    packages.push_back({{"package", folder.string()}, {"reports", reports}});
    texts.push_back(printable(folder.string()) + "\n" + machines_text(manifest));
  }
  print_result(context.json ? json_text(packages) : join(texts, "\n"));
  return kDone;
}

}  // namespace

std::string stem_of(const std::string& model) {
  if (!model.starts_with(kHubPrefix)) return fs::path(model).stem().string();
  const size_t slash = model.find('/');
  const size_t name = slash == std::string::npos ? kHubPrefix.size() : slash + 1;
  return model.substr(name, model.find('/', name) - name);
}

int optimize_command(const OptimizeArgs& args, const Context& context) {
  if (!args.ray.empty()) return optimize_on_ray(args, context);
  if (args.models.size() > 1 || !args.nodes.empty()) {
    throw InputError(
        strf("{} for a cluster, and none is named.\nGive --ray ADDRESS, or run them one by one.",
             args.nodes.empty()
                 ? strf("the {} models {} are", args.models.size(), quoted_list(args.models))
                 : "--node is"));
  }
  const std::string& subject = args.models.front();
  const fs::path output = args.output.value_or(package_for(subject));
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
  const Package package = optimize(subject, args.data, args.options, host);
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
