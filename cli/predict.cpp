// A package's answers to raw inputs: `burnish run`, and the page of those that changed.

#include <nlohmann/json.hpp>

#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/formats/arrays.h"
#include "burnish/package/folder.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

const fs::path& raw_inputs(const Arguments& args, std::string_view user,
                           std::string_view next_step) {
  const auto* path = std::get_if<fs::path>(&args.data);
  if (std::error_code ignored; path && (fs::is_directory(*path, ignored) || !is_array_file(*path)))
    return *path;
  throw InputError(strf("{} needs text, pictures or recordings as --data.\n{}.", user, next_step));
}

}  // namespace

int run_task(const Arguments& args, const Context& context) {
  require_service(!!context.host.predict, "predict", "answering raw inputs",
                  "end the output's name in .npz");
  const fs::path& path = raw_inputs(args, "writing JSON Lines", "For arrays, give -o NAME.npz");
  if (args.output) check_file_target(*args.output);
  const Package package = load(args.package, args.load, context.host);
  ScratchFolder scratch;
  const auto answer = [&](const std::function<void(const std::string&)>& receive) {
    context.host.predict(package, path, intake_of(package, args.data_options, scratch).side_files,
                         args.data_options, args.batch, receive);
  };
  if (!args.output) {
    answer([](const std::string& line) { print_result(line); });
    return kDone;
  }
  size_t count = 0;
  write_file_atomically(*args.output, [&](const fs::path& file) {
    std::string lines;
    answer([&](const std::string& line) {
      (lines += line) += '\n';
      ++count;
    });
    write_file(file, lines);
  });
  const std::string output = *args.output;
  print_result(context.json ? json_text({{"output", output}, {"samples", count}})
                            : printable(strf("Wrote {} to {}", counted(count, "answer"), output)));
  return kDone;
}

Host ready_for_changes(const Arguments& args, const Context& context) {
  if (!args.changes) return context.host;
  require_service(!!context.host.show_changes, "show_changes", "--changes", "leave it out");
  raw_inputs(args, "--changes", "Give those, or leave it out");
  if (args.changes->extension() != ".html") {
    throw InputError(strf("--changes names '{}'.\nEnd its name in .html.", args.changes->string()));
  }
  check_file_target(*args.changes);
  for (fs::path outer = fs::weakly_canonical(fs::absolute(*args.changes)).parent_path();
       outer.has_relative_path(); outer = outer.parent_path()) {
    if (!is_package(outer)) continue;
    throw InputError(
        strf("'{}' would show your samples inside a package.\nGive --changes a path "
             "outside it.",
             args.changes->string()));
  }
  Host host = context.host;
  host.read_task_samples = [read = host.read_task_samples](const auto&... all) {
    if (auto samples = read ? read(all...) : nullptr) return samples;
    throw InputError(
        "--changes needs the model's task, and its files do not name one.\nGive --task, or leave "
        "out --changes.");
  };
  return host;
}

void write_changes(const Package& package, const DataOptions& options, const Arguments& args,
                   const Context& context) {
  if (!args.changes) return;
  ScratchFolder scratch;
  const std::string page =
      context.host.show_changes(package, std::get<fs::path>(args.data),
                                intake_of(package, options, scratch).side_files, options);
  write_file_atomically(*args.changes, [&](const fs::path& file) { write_file(file, page); });
  if (!context.quiet) print_status(strf("Saved {}\n", printable(args.changes->string())));
}

}  // namespace burnish::cli
