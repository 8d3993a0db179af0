#pragma once

#include <functional>

#include "burnish/base/error.h"
#include "burnish/base/file.h"

// Writes that leave the old content or the complete new one, whatever happens. The new content is
// made in a hidden folder beside the target, synced and renamed. Missing parents are created, and a
// symbolic link is written through. What a killed process left behind goes with the next write.

namespace burnish {

inline constexpr std::string_view kStagingPrefix = ".burnish-partial-";

// A target holds something that may not be replaced.
class NameTaken : public InputError {
 public:
  using InputError::InputError;
};

// Is given a path that does not exist yet, and creates it.
using WriteFunction = std::function<void(const fs::path& temporary)>;

// The absolute path that a write to `target` lands on, without links or a trailing slash.
fs::path resolve_target(const fs::path& target);

// Whether anything has that name, be it a link that leads nowhere.
bool is_taken(const fs::path& path);
// The first of "net.onnx", "net-2.onnx", ... that is not taken.
fs::path free_name(const fs::path& path);

// Where a folder lies while it is replaced on a file system that cannot exchange two, such as NFS.
// After a crash it is still there, until the next TargetLock puts it back.
fs::path folder_in_waiting(const fs::path& target);

// Makes other writers of a target wait, also on other machines if the file system can.
class TargetLock {
 public:
  explicit TargetLock(const fs::path& target);
  TargetLock(const TargetLock&) = delete;
  TargetLock& operator=(const TargetLock&) = delete;
  ~TargetLock();

  const fs::path& target() const { return target_; }  // resolved

 private:
  void release();

  fs::path target_;
  fs::path file_;
  int descriptor_ = -1;
};

// Both throw InputError if the write is bound to fail, and change nothing.
void check_file_target(const fs::path& target);
void check_folder_target(const fs::path& target);

void write_file_atomically(const fs::path& target, const WriteFunction& write);

// Replaces the folder with all that it holds, unless `check` throws. That is called just before.
void write_folder_atomically(const fs::path& target, const WriteFunction& write,
                             const std::function<void()>& check);
// For a caller that has held the lock since it read the target.
void write_folder_atomically(const TargetLock& lock, const WriteFunction& write,
                             const std::function<void()>& check);

}  // namespace burnish
