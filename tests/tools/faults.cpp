// A library for LD_PRELOAD. It counts the calls of one process that change files, and FAULT says
// what happens at the one numbered FAULT_AT: "fail" once, "full" from then on, or "kill". The file
// FAULT_LOG gets a line when that happens, and one for each network socket, which it refuses.
// With FAULT_NO_EXCHANGE, two folders cannot be exchanged, as on NFS.

#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <string>

namespace {

void log_line(const std::string& line) {
  const char* path = std::getenv("FAULT_LOG");
  if (!path) return;
  const long file = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  syscall(SYS_write, file, (line + "\n").c_str(), line.size() + 1);
  syscall(SYS_close, file);
}

struct Plan {
  std::string fault;
  long at = -1;
  std::atomic<long> count = 0;

  // Workers are left alone.
  Plan() {
    const char* kind = std::getenv("FAULT");
    const char* number = std::getenv("FAULT_AT");
    if (!kind || !number) return;
    fault = kind;
    at = std::strtol(number, nullptr, 10);
    unsetenv("FAULT");
  }
};

bool strikes(const char* call, bool takes_space) {
  static Plan plan;
  const long number = plan.count++;
  if (plan.at < 0 || number < plan.at) return false;
  if (number == plan.at) log_line(call);
  if (plan.fault == "kill") raise(SIGKILL);
  errno = plan.fault == "full" ? ENOSPC : EIO;
  return plan.fault == "full" ? takes_space : number == plan.at;
}

template <typename Result, typename... Args>
Result real(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
}

template <typename... Args>
int removing(const char* name, Args... args) {
  return strikes(name, false) ? -1 : real<int>(name, args...);
}

template <typename... Args>
int adding(const char* name, Args... args) {
  return strikes(name, true) ? -1 : real<int>(name, args...);
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  va_list rest;
  va_start(rest, flags);
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (creates && strikes("open", true)) return -1;
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

ssize_t write(int file, const void* data, size_t size) {
  struct stat status{};
  const bool counts = file > STDERR_FILENO && fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  return counts && strikes("write", true) ? -1 : syscall(SYS_write, file, data, size);
}

ssize_t pwrite(int file, const void* data, size_t size, off_t offset) {
  return strikes("pwrite", true) ? -1 : syscall(SYS_pwrite64, file, data, size, offset);
}

char* mkdtemp(char* name) noexcept {
  return strikes("mkdtemp", true) ? nullptr : real<char*>("mkdtemp", name);
}
int mkdir(const char* path, mode_t mode) noexcept { return adding("mkdir", path, mode); }
int fsync(int file) { return adding("fsync", file); }
int rename(const char* from, const char* to) noexcept { return removing("rename", from, to); }
int renameat2(int here, const char* from, int there, const char* to, unsigned flags) noexcept {
  if (std::getenv("FAULT_NO_EXCHANGE")) {
    errno = EINVAL;
    return -1;
  }
  return removing("renameat2", here, from, there, to, flags);
}
int remove(const char* path) noexcept { return removing("remove", path); }
int rmdir(const char* path) noexcept { return removing("rmdir", path); }
int unlink(const char* path) noexcept { return removing("unlink", path); }
int unlinkat(int folder, const char* path, int flags) noexcept {
  return removing("unlinkat", folder, path, flags);
}

int socket(int family, int type, int protocol) noexcept {
  if (family != AF_INET && family != AF_INET6) return real<int>("socket", family, type, protocol);
  log_line("socket");
  errno = EACCES;
  return -1;
}
}
