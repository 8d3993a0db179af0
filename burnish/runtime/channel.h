#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "burnish/runtime/json.h"

namespace burnish {

// What a worker and its parent exchange.
struct Message {
  Json body;
  std::vector<TensorMap> tensors;
};

// Called whenever the socket has not been ready for a tenth of a second. It may throw.
using Waiting = std::function<void()>;

// False if the other side has gone.
bool send_message(int socket, const Message& message, const Waiting& waiting = {});
// Nothing if the other side has gone.
std::optional<Message> receive_message(int socket, const Waiting& waiting = {});

}  // namespace burnish
