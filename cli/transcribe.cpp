// `burnish run` on a package that transcribes speech.

#include "burnish/api/transcribe.h"

#include <nlohmann/json.hpp>

#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

void print_transcript(const Json& record, bool with_file, bool with_times) {
  const std::string file = with_file ? record["file"].get<std::string>() + ": " : "";
  if (!with_times) print_piece(strf("{}{}\n", file, record["text"].get<std::string>()));
  for (const Json& segment : with_times ? record["segments"] : Json::array()) {
    print_piece(strf("{}[{:.2f} - {:.2f}] {}\n", file, segment["start"].get<double>(),
                     segment["end"].get<double>(), segment["text"].get<std::string>()));
  }
}

}  // namespace

int run_recordings(const Arguments& args, const GenerateOptions& settings, const Context& context) {
  const auto& recordings = std::get<fs::path>(args.data);
  if (args.output) check_file_target(*args.output);
  const Package package = load(args.package, args.load, context.host);
  Json records = Json::array();
  transcribe_files(package, recordings,
                   {settings, args.language, args.data_options.task, args.timestamps},
                   args.data_options, context.host, [&](const Json& record) {
                     records.push_back(record);
                     if (args.output || context.json) return;
                     print_transcript(record, fs::is_directory(recordings), args.timestamps);
                   });
  if (!args.output) {
    if (context.json) print_result(json_text({{"transcripts", records}}));
    return kDone;
  }
  std::string lines;
  for (const Json& record : records)
    lines += record.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  write_file_atomically(*args.output, [&](const fs::path& file) { write_file(file, lines); });
  const std::string output = *args.output;
  print_result(context.json ? json_text({{"output", output}, {"samples", records.size()}})
                            : printable(strf("Wrote transcripts of {} to {}",
                                             counted(records.size(), "recording"), output)));
  return kDone;
}

}  // namespace burnish::cli
