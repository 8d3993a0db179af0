#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "burnish/base/file.h"

namespace burnish {

// The descriptor on which a child finds its end of the socket.
inline constexpr int kChildSocket = 3;

// A program with a socket to this process, killed when this object goes. It has its own process
// group, so that Ctrl-C reaches only its parent, and what it prints is kept for obituary().
class ChildProcess {
 public:
  ChildProcess(const fs::path& program, std::vector<std::string> arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int socket() const { return socket_; }
  // Returns once every thread of the child has stopped.
  void stop();
  void resume();
  void kill();
  // Ends the child if need be, and says how it ended and what it printed last.
  std::string obituary();
  uint64_t resident_bytes() const;
  uint64_t peak_resident_bytes() const;

 private:
  File output_;
  pid_t pid_ = -1;
  int socket_ = -1;
  int status_ = 0;
  bool stopped_ = false;
};

// The folder that holds Burnish's shared library.
fs::path library_folder();

}  // namespace burnish
