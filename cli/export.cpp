#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int export_command(const ExportArgs& args, const Context& context) {
  const Package package = load(args.package, args.load, context.host);
  const std::string name = stem_of(fs::weakly_canonical(args.package).string());
  ExportOptions options = args.options;
  const bool to_triton = options.to == "triton";
  if (to_triton && options.name.empty()) options.name = name;
  const fs::path output =
      args.output.value_or(to_triton ? "model_repository" : name + "-" + options.to);
  const Exported exported = export_package(package, output, options, args.data, context.host);
  context.display.erase();
  print_result(context.json ? exported.report : exported.summary);
  return kDone;
}

}  // namespace burnish::cli
