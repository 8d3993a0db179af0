// A message is the size of its header, the header in CBOR, and the bytes of each tensor.

#include "burnish/runtime/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace burnish {
namespace {

constexpr int kWaitMilliseconds = 100;

// Repeats a non-blocking `step`, which moves bytes from an offset on, until `size` have moved.
template <typename Step>
bool transfer(int socket, short event, size_t size, const Waiting& waiting, const Step& step) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = step(done);
    if (count > 0) {
      done += static_cast<size_t>(count);
      continue;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    pollfd watched{socket, event, 0};
    if (poll(&watched, 1, waiting ? kWaitMilliseconds : -1) == 0) waiting();
  }
  return true;
}

bool send_bytes(int socket, const void* data, size_t size, const Waiting& waiting) {
  return transfer(socket, POLLOUT, size, waiting, [&](size_t done) {
    return send(socket, static_cast<const char*>(data) + done, size - done,
                MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

bool receive_bytes(int socket, void* data, size_t size, const Waiting& waiting) {
  return transfer(socket, POLLIN, size, waiting, [&](size_t done) {
    return recv(socket, static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
  });
}

}  // namespace

bool send_message(int socket, const Message& message, const Waiting& waiting) {
  Json layout = Json::array();
  for (const TensorMap& tensors : message.tensors) {
    Json& entries = layout.emplace_back(Json::array());
    for (const auto& [name, tensor] : tensors) {
      entries.push_back(Json::array({name, tensor.dtype(), tensor.shape()}));
    }
  }
  const auto header = Json::to_cbor(Json::array({message.body, std::move(layout)}));
  const uint64_t size = header.size();
  bool open = send_bytes(socket, &size, sizeof size, waiting) &&
              send_bytes(socket, header.data(), header.size(), waiting);
  for (const TensorMap& tensors : message.tensors) {
    for (const auto& [name, tensor] : tensors) {
      open = open && send_bytes(socket, tensor.data(), tensor.bytes().size(), waiting);
    }
  }
  return open;
}

std::optional<Message> receive_message(int socket, const Waiting& waiting) {
  uint64_t size = 0;
  if (!receive_bytes(socket, &size, sizeof size, waiting)) return std::nullopt;
  std::vector<uint8_t> bytes(size);
  if (!receive_bytes(socket, bytes.data(), size, waiting)) return std::nullopt;
  Json header = Json::from_cbor(bytes, true, false);
  if (header.is_discarded()) return std::nullopt;

  Message message;
  message.body = std::move(header.at(0));
  for (const Json& entries : header.at(1)) {
    TensorMap& tensors = message.tensors.emplace_back();
    for (const Json& entry : entries) {
      Tensor tensor = Tensor::uninitialized(entry.at(1).get<DType>(), entry.at(2).get<Shape>());
      if (!receive_bytes(socket, tensor.mutable_data(), tensor.bytes().size(), waiting)) {
        return std::nullopt;
      }
      tensors[entry.at(0).get<std::string>()] = std::move(tensor);
    }
  }
  return message;
}

}  // namespace burnish
