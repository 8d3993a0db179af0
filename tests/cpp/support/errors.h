#pragma once

#include <gmock/gmock.h>

#include <string>

namespace burnish {

// EXPECT_THAT([&] { ... }, throws<InputError>("part of", "the message"));
template <typename ErrorType, typename... Parts>
auto throws(const Parts&... parts) {
  return testing::ThrowsMessage<ErrorType>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace burnish
