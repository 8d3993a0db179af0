// burnish-log-search MODEL SAMPLES MAX_DROP TIME_LIMIT LOG
// Runs a search, writes its log, and prints the report.

#include <fstream>
#include <iostream>

#include "burnish/api/job_setup.h"
#include "burnish/report/report.h"
#include "burnish/search/search.h"
#include "tests/cpp/support/search_log.h"

int main(int count, char** words) try {
  using namespace burnish;
  const std::vector<std::string> args(words + 1, words + count);
  const OptimizeOptions options{
      .max_drop = std::stod(args.at(2)), .time_limit = std::stod(args.at(3)), .cache_limit = 0};
  std::ofstream log(args.at(4));
  const Host host;
  Source source = open_model(args.at(0), host);
  with_job(source, fs::path(args.at(1)), options, host, [&](Job job) {
    job.observe = [&](const Facts& facts, const std::optional<Step>& step) {
      log << nlohmann::json(LoggedDecision{step, facts}) << '\n' << std::flush;
    };
    std::cout << report_text(search_report(search(job)));
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
