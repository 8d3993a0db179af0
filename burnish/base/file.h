#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace burnish {

namespace fs = std::filesystem;

// The text of the current errno.
std::string system_error_text();
[[noreturn]] void fail_to_write(const fs::path& path,
                                const std::string& cause = system_error_text());

// A descriptor that the caller closes, or -1, also for a link.
int open_folder(const fs::path& folder);

// An open descriptor. Positioned reads are safe from several threads.
class File {
 public:
  // Throws InputError for a missing or unreadable file, or a folder.
  static File open(const fs::path& path);
  // Creates or truncates, for reading and writing.
  static File create(const fs::path& path);
  // A file without a name in the temporary folder. It vanishes with the process.
  static File temporary();
  // Likewise, for little content. It needs no room on a disk.
  static File in_memory();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const fs::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  uint64_t size() const;
  // Reads exactly `size` bytes, or throws InputError.
  void read_at(uint64_t offset, void* data, size_t size) const;
  void append(const void* data, size_t size);
  void append(std::string_view bytes) { append(bytes.data(), bytes.size()); }
  void sync() const;

 private:
  File(int descriptor, fs::path path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_ = -1;
  fs::path path_;
};

// A whole file, mapped read-only. Tensors that point into it hold the shared pointer.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view bytes);

// A private folder under the temporary folder, removed with all that it holds. Folders that a
// killed process left behind are removed when the next one is made.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const fs::path& parent, std::string_view prefix);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }
  // A path that no earlier call gave.
  fs::path new_path(std::string_view extension);

 private:
  fs::path path_;
  int lock_ = -1;
  int count_ = 0;
};

}  // namespace burnish
