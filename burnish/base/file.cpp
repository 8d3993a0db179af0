#include "burnish/base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/space.h"

namespace burnish {
namespace {

constexpr size_t kLeastReleased = size_t{1} << 20;
constexpr std::string_view kRandomLetters = "XXXXXX";
constexpr std::string_view kScratchPrefix = "burnish-scratch-";

fs::path temporary_folder() {
  std::error_code error;
  fs::path folder = fs::temp_directory_path(error);
  if (error) {
    throw InputError(
        strf("the temporary folder is unusable: {}.\nSet TMPDIR to a folder.", error.message()));
  }
  return fs::absolute(folder);
}

// The files that this process has mapped. Pages that were read stay in its memory, so a model that
// is copied from one file to another would count once more for each copy.
class Mappings {
 public:
  static Mappings& all() {
    static Mappings& mappings = *new Mappings;  // a package may outlive other statics
    return mappings;
  }

  void add(const void* data, size_t size) {
    const std::scoped_lock lock(mutex_);
    ends_[static_cast<const char*>(data)] = static_cast<const char*>(data) + size;
  }
  void remove(const void* data) {
    const std::scoped_lock lock(mutex_);
    ends_.erase(static_cast<const char*>(data));
  }
  // If these bytes are a file's, gives their pages back. Reading them again is as good as before.
  void release(const char* data, size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto next = ends_.upper_bound(data);
    if (next == ends_.begin() || std::greater()(data + size, std::prev(next)->second)) return;
    const size_t before = reinterpret_cast<uintptr_t>(data) % static_cast<size_t>(getpagesize());
    madvise(const_cast<char*>(data - before), size + before, MADV_DONTNEED);
  }

 private:
  std::mutex mutex_;
  std::map<const char*, const char*> ends_;
};

// On these, one machine does not see another's lock on a folder.
bool is_shared_by_machines(const fs::path& folder) {
  // NFS, SMB, CIFS, FUSE, Ceph, Lustre, GPFS and 9P.
  constexpr std::array<uint32_t, 8> kKinds = {0x6969,     0xfe534d42, 0xff534d42, 0x65735546,
                                              0x00c36400, 0x0bd00bd0, 0x47504653, 0x01021997};
  struct statfs disk{};
  return statfs(folder.c_str(), &disk) == 0 &&
         std::ranges::count(kKinds, static_cast<uint32_t>(disk.f_type)) > 0;
}

// What a scratch folder's name has before its random letters.
std::string maker_mark() { return strf("p{}-", getpid()); }

// A folder is locked while its owner lives.
void remove_abandoned(const fs::path& parent, std::string_view prefix) {
  std::error_code ignored;
  const bool is_shared = is_shared_by_machines(parent);
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().string().starts_with(prefix)) continue;
    if (is_shared && entry.last_write_time(ignored) > yesterday) continue;
    const int lock = open_folder(entry.path());
    if (lock < 0) continue;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) fs::remove_all(entry.path(), ignored);
    close(lock);
  }
}

}  // namespace

void fail_to_write(const fs::path& path, const std::string& cause) {
  if (mentions_full_disk(cause)) {
    throw DiskFull(strf("cannot write {}: {}.\nMake free space there. TMPDIR moves scratch files.",
                        path.string(), cause));
  }
  throw RuntimeFailure(strf("cannot write {}: {}.\nCheck the folder's permissions and free space.",
                            path.string(), cause));
}

int open_folder(const fs::path& folder) {
  return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

std::string system_error_text() { return std::generic_category().message(errno); }

File File::open(const fs::path& path) {
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) {
    throw InputError(
        strf("cannot open {}: {}.\nCheck the path.", path.string(), system_error_text()));
  }
  if (!S_ISREG(status.st_mode)) {
    throw InputError(strf("{} is {}.\nGive the path of a file.", path.string(),
                          S_ISDIR(status.st_mode) ? "a folder" : "not a regular file"));
  }
  return file;
}

File File::create(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_to_write(path);
  return {descriptor, path};
}

File File::temporary() {
  const fs::path folder = temporary_folder();
  const int descriptor = ::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
  if (descriptor >= 0) return {descriptor, folder / "(a temporary file)"};
  // Some file systems have no such files. This one loses its name with its folder.
  return create(ScratchFolder().new_path(""));
}

File File::in_memory() {
  const int descriptor = memfd_create("burnish", MFD_CLOEXEC);
  if (descriptor < 0)
    throw RuntimeFailure(strf("cannot open a file: {}.\nRaise `ulimit -n`.", system_error_text()));
  return {descriptor, "memory"};
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) {
    throw RuntimeFailure(strf("cannot inspect {}: {}.", path_.string(), system_error_text()));
  }
  return static_cast<uint64_t>(status.st_size);
}

void File::read_at(uint64_t offset, void* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(data) + done, size - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      throw InputError(strf("cannot read {}: {}.", path_.string(), system_error_text()));
    }
    if (count == 0) {
      throw InputError(strf("{} ends before byte {}.\nCopy or download that file again.",
                            path_.string(), offset + size));
    }
    done += static_cast<size_t>(count);
  }
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the file.
void File::append(const void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = write(descriptor_, static_cast<const char*>(data) + done, size - done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write(path_);
    done += static_cast<size_t>(count);
  }
  if (size >= kLeastReleased) Mappings::all().release(static_cast<const char*>(data), size);
}

void File::sync() const {
  if (fsync(descriptor_) != 0) fail_to_write(path_);
}

MappedFile::MappedFile(const fs::path& path) {
  const File file = File::open(path);
  size_ = file.size();
  if (size_ == 0) return;
  data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (data_ == MAP_FAILED) {
    throw RuntimeFailure(strf("cannot map {}: {}.", path.string(), system_error_text()));
  }
  Mappings::all().add(data_, size_);
}

MappedFile::~MappedFile() {
  if (size_ == 0) return;
  Mappings::all().remove(data_);
  munmap(data_, size_);
}

std::string read_file(const fs::path& path) {
  const File file = File::open(path);
  std::string bytes(file.size(), '\0');
  file.read_at(0, bytes.data(), bytes.size());
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) { File::create(path).append(bytes); }

ScratchFolder::ScratchFolder() : ScratchFolder(temporary_folder(), kScratchPrefix) {}

ScratchFolder::ScratchFolder(const fs::path& parent, std::string_view prefix) {
  remove_abandoned(parent, prefix);
  // Another process may remove the folder before it is locked.
  do {
    if (lock_ >= 0) close(lock_);
    std::string name = (parent / prefix).string() + maker_mark() + std::string(kRandomLetters);
    if (!mkdtemp(name.data())) fail_to_write(parent);
    path_ = name;
    lock_ = open_folder(path_);
    while (lock_ >= 0 && flock(lock_, LOCK_EX) != 0 && errno == EINTR) {
    }
  } while (!fs::exists(path_));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::string_view name = path_.native();
  name.remove_suffix(kRandomLetters.size());
  // A forked child leaves it to the process that made it.
  if (name.ends_with(maker_mark())) fs::remove_all(path_, ignored);
  if (lock_ >= 0) close(lock_);
}

fs::path ScratchFolder::new_path(std::string_view extension) {
  return path_ / strf("{}{}", count_++, extension);
}

}  // namespace burnish
