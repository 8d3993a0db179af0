#include "burnish/base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

std::string last_line(const File& file) {
  const uint64_t size = file.size();
  std::string text(std::min<uint64_t>(size, 400), '\0');
  file.read_at(size - text.size(), text.data(), text.size());
  text.erase(text.find_last_not_of(" \n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace

ChildProcess::ChildProcess(const fs::path& program, std::vector<std::string> arguments)
    : output_(File::in_memory()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw RuntimeFailure(strf("cannot open a socket to a worker: {}.", system_error_text()));
  }
  arguments.insert(arguments.begin(), program.string());
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kChildSocket);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);

  close(ends[1]);
  socket_ = ends[0];
  if (error != 0) {
    close(socket_);
    errno = error;
    throw RuntimeFailure(strf("cannot start {}: {}.\nInstall Burnish again.", program.string(),
                              system_error_text()));
  }
}

ChildProcess::~ChildProcess() {
  kill();
  close(socket_);
}

void ChildProcess::stop() {
  if (pid_ < 0 || stopped_) return;
  ::kill(pid_, SIGSTOP);
  siginfo_t info{};
  while (waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT) != 0 &&
         errno == EINTR) {
  }
  stopped_ = true;
}

void ChildProcess::resume() {
  if (pid_ >= 0 && stopped_) ::kill(pid_, SIGCONT);
  stopped_ = false;
}

void ChildProcess::kill() {
  if (pid_ < 0) return;
  ::kill(pid_, SIGKILL);
  while (waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
}

std::string ChildProcess::obituary() {
  kill();
  std::string text = strf("exit status {}", WEXITSTATUS(status_));
  if (WIFSIGNALED(status_)) text = strsignal(WTERMSIG(status_));
  if (WIFSIGNALED(status_) && WTERMSIG(status_) == SIGKILL) text += ", perhaps for memory";
  const std::string line = last_line(output_);
  return line.empty() ? text : text + ": " + line;
}

uint64_t ChildProcess::resident_bytes() const {
  uint64_t size = 0;
  uint64_t resident = 0;
  std::ifstream(strf("/proc/{}/statm", pid_)) >> size >> resident;
  return resident * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

uint64_t ChildProcess::peak_resident_bytes() const {
  std::ifstream status(strf("/proc/{}/status", pid_));
  uint64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

fs::path library_folder() {
  static const char anchor = 0;
  Dl_info info{};
  if (dladdr(&anchor, &info) == 0) throw InternalError("cannot locate Burnish's own library.");
  return fs::weakly_canonical(info.dli_fname).parent_path();
}

}  // namespace burnish
