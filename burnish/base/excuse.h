#pragma once

#include <string>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {

// For a failure that a job goes on from: its first line. A full disk is thrown again, since going
// on would only lose one candidate after another.
inline std::string excuse(const Error& failure) {
  if (const auto* full = dynamic_cast<const DiskFull*>(&failure)) throw *full;
  return first_line(failure.what());
}

}  // namespace burnish
