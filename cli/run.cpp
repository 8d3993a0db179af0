#include "burnish/api/run.h"

#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

void check_output(const fs::path& output, const Arguments& args) {
  const auto refuse = [&](std::string_view cause, std::string_view next_step) {
    throw InputError(strf("the output '{}' {}.\n{}.", output.string(), cause, next_step));
  };
  std::error_code ignored;
  if (fs::equivalent(output, std::get<fs::path>(args.data), ignored)) {
    refuse("is the file of samples", "Give -o another name");
  }
  if (fs::is_directory(output, ignored)) refuse("is a folder", "Give -o the name of a file");
  if (output.extension() != ".npz") refuse("is not named as a .npz", "End its name in .npz");

  const fs::path folder = fs::canonical(fs::absolute(output).parent_path(), ignored);
  if (!fs::is_directory(folder, ignored)) {
    refuse("is in a folder that does not exist", "Create the folder first");
  }
  for (fs::path outer = folder; outer.has_relative_path(); outer = outer.parent_path()) {
    if (fs::equivalent(outer, args.package, ignored)) {
      refuse("is inside the package", "Give -o a path outside it");
    }
  }
}

}  // namespace

int run_command(const Arguments& args, const Context& context) {
  const std::string output = args.output.value();
  check_output(output, args);
  const Package package = load(args.package, args.load, context.host);
  const size_t samples =
      run_to_file(package, args.data, args.data_options, args.batch, output, context.host);

  const auto arrays = names_of(package.outputs());
  print_result(context.json
                   ? json_text({{"output", output}, {"samples", samples}, {"arrays", arrays}})
                   : printable(strf("Wrote {} for {} to {}", quoted_list(arrays),
                                    counted(samples, "sample"), output)));
  return kDone;
}

}  // namespace burnish::cli
