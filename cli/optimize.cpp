#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "burnish/api/job_setup.h"
#include "burnish/api/package.h"
#include "burnish/api/save.h"
#include "burnish/base/format.h"
#include "burnish/package/folder.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/names.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

struct Target {
  fs::path folder;
  NamedBy named_by = NamedBy::user;
};

// Checked, before any work. A package gains its machine where it lies.
Target target_for(const std::string& model, const Arguments& args, const Host& host) {
  const bool is_named = args.output ? args.models.size() == 1 : is_package(model);
  if (is_named) {
    const fs::path folder = args.output.value_or(model);
    check_package_target(folder);
    return {folder};
  }
  const fs::path folder = args.output.value_or("") / (stem_of(model) += kPackageEnding);
  check_default_package(model, folder, host);
  return {folder, NamedBy::burnish};
}

fs::path save_result(const Package& package, const Target& target, const Host& host) {
  try {
    return save_as(package, target.folder, target.named_by, host);
  } catch (const NameTaken& taken) {
    fail_after_saving(taken, save_under_free_name(package.state().folder, target.folder));
  }
}

// The cluster takes every name for the user's. So in place of one that Burnish chose it gets a
// folder of its own, which is saved under that name afterwards.
FleetOrder order_of(const Arguments& args, std::vector<Target>& targets, const Host& host) {
  check_options(args.optimize, args.data);
  FleetOrder order{args.ray, args.nodes, args.models};
  order.options = args.optimize;
  if (const auto* path = std::get_if<fs::path>(&args.data)) order.data = *path;
  const std::string run = strf("ray-{:08x}", std::random_device()());
  for (const std::string& model : args.models) {
    const Target target = target_for(model, args, host);
    if (std::ranges::count(targets, target.folder, &Target::folder) > 0) {
      throw InputError(
          strf("two models would be saved as {}.\nRename one of them.", target.folder.string()));
    }
    targets.push_back(target);
    order.packages.push_back(target.named_by == NamedBy::user ? target.folder
                                                              : package_beside(target.folder, run));
  }
  return order;
}

// Throws the first failure, once all that was finished is in its place.
void run_order(const FleetOrder& order, const std::vector<Target>& targets, const Host& host) {
  std::exception_ptr failure;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  };
  attempt([&] { host.optimize_on_ray(order); });
  for (size_t i = 0; i < targets.size(); ++i) {
    const fs::path& arrived = order.packages[i];
    if (targets[i].named_by == NamedBy::user || !is_package(arrived)) continue;
    attempt([&] {
      try {
        save_as(load_search_result(arrived, host), targets[i].folder, NamedBy::burnish, host);
      } catch (const NameTaken& taken) {
        fail_after_saving(taken, arrived);
      }
      fs::remove_all(arrived);
    });
  }
  if (failure) std::rethrow_exception(failure);
}

int optimize_on_ray(const Arguments& args, const Context& context) {
  require_service(!!context.host.optimize_on_ray, "optimize_on_ray", "--ray");
  std::vector<Target> targets;
  FleetOrder order = order_of(args, targets, context.host);
  order.quiet = context.quiet;
  run_order(order, targets, context.host);
  Json packages = Json::array();
  std::vector<std::string> texts;
  for (const auto& [folder, named_by] : targets) {
    const Manifest manifest = read_manifest(folder).manifest;
    Json reports = Json::array();
    for (const Machine& machine : manifest.machines) reports.push_back(machine.report.json);
    packages.push_back({{"package", folder.string()}, {"reports", reports}});
    texts.push_back(printable(folder.string()) + "\n" + machines_text(manifest));
  }
  print_result(context.json ? json_text(packages) : join(texts, "\n"));
  return kDone;
}

template <typename Service>
Service quitting_on_interrupt(const Service& service) {
  if (!service) return {};
  return [service](const auto&... all) {
    const OnInterrupt at_once(OnInterrupt::Action::end_process);
    return service(all...);
  };
}

}  // namespace

int optimize_command(const Arguments& args, const Context& context) {
  if (!args.ray.empty() && args.changes)
    throw InputError("--changes does not go with --ray.\nGive it to `burnish verify` afterwards.");
  Host host = ready_for_changes(args, context);
  if (!args.ray.empty()) return optimize_on_ray(args, context);
  if (args.models.size() > 1 || !args.nodes.empty()) {
    throw InputError(
        strf("{} for a cluster, and none is named.\nGive --ray ADDRESS, or run them one by one.",
             args.nodes.empty()
                 ? strf("the {} models {} are", args.models.size(), quoted_list(args.models))
                 : "--node is"));
  }
  const std::string& model = args.models.front();
  const Target target = target_for(model, args, context.host);

  host.stop_requested = OnInterrupt::stop_requested;
  // These do not poll, and there is nothing to save yet.
  host.download = quitting_on_interrupt(host.download);
  host.import_model = quitting_on_interrupt(host.import_model);

  const OnInterrupt interrupt(OnInterrupt::Action::request_stop);
  const Package package = optimize(model, args.data, args.optimize, host);
  context.display.erase();
  // Saving will refuse, but the table still tells which of the framework's runners is fastest.
  if (package.state().variants.empty() && !context.json) print_result(package.summary());
  const fs::path output = save_result(package, target, context.host);
  if (!context.quiet) print_status(strf("Saved {}\n", printable(output.string())));
  const Report& report = package.state().report;
  print_result(context.json   ? package.report()
               : args.verbose ? report_text(report)
                              : report_brief(report));
  write_changes(package, args.optimize.data_options, args, context);
  const bool missed =
      args.optimize.max_latency && !meets_limit(report, report.candidates[report.winner]);
  return missed ? kCheckFailed : kDone;
}

}  // namespace burnish::cli
