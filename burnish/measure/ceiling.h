#pragma once

#include <map>
#include <optional>
#include <string>

#include "burnish/runtime/runtime.h"

namespace burnish {

// The most multiplications a second that this machine does: the best that any of the runtimes
// reaches on a large convolution or matrix product. Each is measured once.
class Ceilings {
 public:
  Ceilings(Runtimes runtimes, int threads) : runtimes_(std::move(runtimes)), threads_(threads) {}

  // `arithmetic` is "int8", or a precision of Settings. Nothing if no runtime has it.
  std::optional<double> rate(const std::string& arithmetic);

 private:
  Runtimes runtimes_;
  int threads_;
  std::map<std::string, std::optional<double>> rates_;
};

}  // namespace burnish
