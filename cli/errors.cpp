#include "cli/errors.h"

#include <algorithm>
#include <new>
#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/base/space.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

struct Failure {
  std::string type;
  std::string text;
  int status = kOurFault;
};

Failure our_fault(std::string_view what) {
  return {"InternalError",
          strf("{}\nThis is a fault in Burnish {}. Please report it, with the command and the "
               "output of `burnish doctor`.",
               what, kVersion)};
}

Failure current_failure() {
  try {
    throw;
  } catch (const InputError& error) {
    return {"InputError", error.what(), kBadInput};
  } catch (const Unsupported& error) {
    return {"Unsupported", error.what(), kBadInput};
  } catch (const RuntimeFailure& error) {
    return {"RuntimeFailure", error.what(), kBadInput};
  } catch (const fs::filesystem_error& error) {
    return {"RuntimeFailure", refusal_text(error), kBadInput};
  } catch (const std::bad_alloc&) {
    return {"RuntimeFailure", "memory ran out.\nFree some, or give a smaller --batch.", kBadInput};
  } catch (const std::exception& error) {
    return our_fault(error.what());
  } catch (...) {
    return our_fault("an exception of an unknown type was thrown.");
  }
}

Json failure_json(const Failure& failure) {
  const size_t line_end = std::min(failure.text.find('\n'), failure.text.size());
  return {{"error",
           {{"type", failure.type},
            {"message", failure.text.substr(0, line_end)},
            {"next_step", failure.text.substr(std::min(line_end + 1, failure.text.size()))}}}};
}

}  // namespace

int report_current_exception(bool json) {
  const Failure failure = current_failure();
  print_error(failure.text);
  try {
    if (json) print_result(json_text(failure_json(failure)));
  } catch (const RuntimeFailure& error) {
    if (failure.text != error.what()) print_error(error.what());
  }
  return failure.status;
}

}  // namespace burnish::cli
