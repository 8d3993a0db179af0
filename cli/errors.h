#pragma once

namespace burnish::cli {

// Prints the exception being handled on stderr, and with `json` on stdout too. Returns the exit
// status.
int report_current_exception(bool json);

}  // namespace burnish::cli
