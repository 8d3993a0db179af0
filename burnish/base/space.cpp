#include "burnish/base/space.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "burnish/base/format.h"

namespace burnish {

bool mentions_full_disk(std::string_view message) {
  return std::ranges::any_of(std::array{ENOSPC, EDQUOT, EFBIG}, [&](int code) {
    return message.find(std::generic_category().message(code)) != std::string_view::npos;
  });
}

std::string refusal_text(const fs::filesystem_error& error) {
  return strf("cannot use {}: {}.\nCheck the folder's permissions and free space.",
              error.path1().string(), error.code().message());
}

void require_scratch_room(uint64_t bytes) {
  const File trial = File::temporary();
  const auto fail = [&](int code) {
    fail_to_write(trial.path(), std::generic_category().message(code));
  };
  rlimit largest{};
  if (getrlimit(RLIMIT_FSIZE, &largest) == 0 && largest.rlim_cur < bytes) fail(EFBIG);
  struct statfs disk{};
  if (fstatfs(trial.descriptor(), &disk) != 0) return;
  if (disk.f_blocks > 0 && disk.f_bavail * static_cast<uint64_t>(disk.f_bsize) < bytes)
    fail(ENOSPC);
  // Only a trial shows a quota. In a tmpfs it would take that much memory.
  if (disk.f_type == TMPFS_MAGIC) return;
  if (fallocate(trial.descriptor(), 0, 0, static_cast<off_t>(bytes)) != 0 &&
      mentions_full_disk(system_error_text()))
    fail(errno);
}

}  // namespace burnish
