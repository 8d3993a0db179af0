#pragma once

#include <cstdint>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {

// Arithmetic on sizes that come from files.
inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) {
    throw InputError(strf("the size {} x {} does not fit in 64 bits.", a, b));
  }
  return result;
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) {
    throw InputError(strf("the size {} + {} does not fit in 64 bits.", a, b));
  }
  return result;
}

}  // namespace burnish
