#include "burnish/base/atomic.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/base/space.h"

namespace burnish {
namespace {

constexpr int kMostLinks = 40;

[[noreturn]] void refuse(const fs::path& target, const std::string& cause) {
  throw InputError(strf("cannot write {}: {}.\nChoose another path.", target.string(), cause));
}

// Some file systems cannot sync a folder, and make renames durable by themselves.
void sync_folder(const fs::path& folder) {
  const int descriptor = open_folder(folder);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

void sync_tree(const fs::path& path) {
  if (!fs::is_directory(path)) return File::open(path).sync();
  for (const auto& entry : fs::directory_iterator(path)) sync_tree(entry.path());
  sync_folder(path);
}

// The nearest folder that exists must let us make entries.
void check_parent(const fs::path& target, const fs::path& resolved) {
  std::error_code error;
  fs::path parent = resolved.parent_path();
  while (!fs::exists(parent, error) && parent.has_relative_path()) parent = parent.parent_path();
  if (!fs::is_directory(parent, error)) refuse(target, parent.string() + " is not a folder");
  std::string trial = (parent / kStagingPrefix).string() + "XXXXXX";
  if (!mkdtemp(trial.data())) {
    const std::string cause = system_error_text();
    if (mentions_full_disk(cause)) fail_to_write(target, cause);
    refuse(target, strf("nothing can be created in {} ({})", parent.string(), cause));
  }
  rmdir(trial.c_str());
}

bool is_mount_point(const fs::path& path) {
  struct statx status{};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

fs::path hidden_beside(const fs::path& target, std::string_view prefix) {
  constexpr size_t kLongestName = 200;
  const std::string name = target.filename().string();
  return target.parent_path() /
         strf("{}{}", prefix, name.size() > kLongestName ? hash_bytes(name) : name);
}

// A holder removes the file, so a lock counts only if its file still has the name.
int lock_file(const fs::path& path) {
  while (true) {
    int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    // It may be another user's.
    if (descriptor < 0 && errno == EACCES && is_taken(path))
      descriptor = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) fail_to_write(path);
    while (flock(descriptor, LOCK_EX) != 0) {
      if (errno != EINTR) return descriptor;  // the file system has no locks
    }
    struct stat held{};
    struct stat named{};
    if (fstat(descriptor, &held) == 0 && stat(path.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino)
      return descriptor;
    close(descriptor);
  }
}

// Undoes or finishes what a crash between two renames left. The folder leaves its name whole, so
// that a part of it is never put back.
void settle_waiting(const fs::path& target) {
  const fs::path waiting = folder_in_waiting(target);
  if (!is_taken(waiting)) return;
  if (!is_taken(target)) return fs::rename(waiting, target);
  const ScratchFolder bin(target.parent_path(), kStagingPrefix);
  fs::rename(waiting, bin.path() / "old");
}

// The old folder ends up in the staging folder, and goes with it.
void swap_in(const fs::path& fresh, const fs::path& target, const std::function<void()>& check) {
  check();
  if (std::rename(fresh.c_str(), target.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_to_write(target, system_error_text());
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) return;

  // Without an exchange, as on NFS, the target is absent between two renames.
  const fs::path aside = folder_in_waiting(target);
  if (std::rename(target.c_str(), aside.c_str()) != 0) fail_to_write(target, system_error_text());
  std::error_code ignored;
  if (std::rename(fresh.c_str(), target.c_str()) == 0) return fs::rename(aside, fresh, ignored);
  const std::string cause = system_error_text();
  fs::rename(aside, target, ignored);
  fail_to_write(target, cause);
}

void write_staged(const fs::path& target, const WriteFunction& write,
                  const std::function<void(const fs::path&, const fs::path&)>& commit) {
  const fs::path resolved = resolve_target(target);
  try {
    fs::create_directories(resolved.parent_path());
    const ScratchFolder staging(resolved.parent_path(), kStagingPrefix);
    const fs::path fresh = staging.path() / ("new" + resolved.extension().string());
    write(fresh);
    sync_tree(fresh);
    commit(fresh, resolved);
    sync_folder(resolved.parent_path());
  } catch (const fs::filesystem_error& error) {
    fail_to_write(target, error.code().message());
  }
}

}  // namespace

fs::path resolve_target(const fs::path& target) {
  if (target.empty()) throw InputError("the path to write to is empty.\nGive a path.");
  try {
    fs::path path = fs::absolute(target);
    // weakly_canonical stops at a link whose target does not exist yet.
    for (int links = 0; links < kMostLinks; ++links) {
      path = fs::weakly_canonical(path);
      if (!path.has_filename()) path = path.parent_path();
      if (!fs::is_symlink(path)) return path;
      path = path.parent_path() / fs::read_symlink(path);
    }
  } catch (const fs::filesystem_error& error) {
    refuse(target, error.code().message());
  }
  refuse(target, "its symbolic links form a loop");
}

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

fs::path free_name(const fs::path& path) {
  const fs::path first = path.has_filename() ? path : path.parent_path();
  fs::path name = first;
  for (int number = 2; is_taken(name); ++number) {
    name.replace_filename(
        strf("{}-{}{}", first.stem().string(), number, first.extension().string()));
  }
  return name;
}

fs::path folder_in_waiting(const fs::path& target) {
  return hidden_beside(target, ".burnish-replaced-");
}

TargetLock::TargetLock(const fs::path& target)
    : target_(resolve_target(target)), file_(hidden_beside(target_, ".burnish-lock-")) {
  try {
    fs::create_directories(target_.parent_path());
    descriptor_ = lock_file(file_);
    settle_waiting(target_);
  } catch (const fs::filesystem_error& error) {
    release();
    fail_to_write(target, error.code().message());
  } catch (...) {
    release();
    throw;
  }
}

TargetLock::~TargetLock() { release(); }

void TargetLock::release() {
  if (descriptor_ < 0) return;
  unlink(file_.c_str());
  close(std::exchange(descriptor_, -1));
}

void check_file_target(const fs::path& target) {
  const fs::path resolved = resolve_target(target);
  std::error_code error;
  const fs::file_status status = fs::status(target, error);
  if (fs::is_directory(status) || !target.has_filename()) refuse(target, "it names a folder");
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    refuse(target, "it is not a regular file");
  }
  if (is_mount_point(resolved)) refuse(target, "a mount point cannot be replaced");
  check_parent(target, resolved);
}

void check_folder_target(const fs::path& target) {
  const fs::path resolved = resolve_target(target);
  std::error_code error;
  if (fs::exists(resolved, error)) {
    if (!fs::is_directory(resolved, error)) refuse(target, "it is a file, not a folder");
    const bool current = fs::equivalent(resolved, ".", error);
    if (current || is_mount_point(resolved)) {
      throw InputError(strf(
          "cannot write {}: it is {}, which cannot be replaced.\nName a new folder, such as {}.",
          target.string(), current ? "the current folder" : "a mount point",
          (target / "model.burnish").string()));
    }
    if (access(resolved.c_str(), R_OK | W_OK | X_OK) != 0) refuse(target, system_error_text());
  }
  check_parent(target, resolved);
}

void write_file_atomically(const fs::path& target, const WriteFunction& write) {
  check_file_target(target);
  write_staged(target, write, [](const fs::path& fresh, const fs::path& resolved) {
    fs::rename(fresh, resolved);
  });
}

void write_folder_atomically(const fs::path& target, const WriteFunction& write,
                             const std::function<void()>& check) {
  check_folder_target(target);
  write_staged(target, write, [&](const fs::path& fresh, const fs::path& resolved) {
    const TargetLock lock(resolved);
    swap_in(fresh, resolved, check);
  });
}

void write_folder_atomically(const TargetLock& lock, const WriteFunction& write,
                             const std::function<void()>& check) {
  write_staged(lock.target(), write, [&](const fs::path& fresh, const fs::path& resolved) {
    swap_in(fresh, resolved, check);
  });
}

}  // namespace burnish
