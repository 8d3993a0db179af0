#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/formats/arrays/stored.h"

namespace burnish {

namespace zip {
inline constexpr std::string_view kLocalHeader = "PK\x03\x04";
inline constexpr std::string_view kDirectoryEntry = "PK\x01\x02";
inline constexpr std::string_view kEnd = "PK\x05\x06";
inline constexpr std::string_view kEnd64 = "PK\x06\x06";
inline constexpr std::string_view kEnd64Locator = "PK\x06\x07";
inline constexpr uint64_t kLocalHeaderSize = 30;
inline constexpr uint64_t kExtra64 = 1;
// A 32-bit field with this value has its real one in the zip64 extra field.
inline constexpr uint64_t kSeeExtra64 = 0xffffffff;

// Throws InputError for an archive that grows as no real data does.
void check_expansion(const std::string& subject, uint64_t packed, uint64_t unpacked);
}  // namespace zip

struct ZipMember {
  std::string name;
  FileRange packed;
  uint64_t size = 0;
  uint64_t crc = 0;
  uint64_t method = 0;
  bool encrypted = false;
};

// As the central directory lists them, without folders.
std::vector<ZipMember> list_zip(const std::shared_ptr<const File>& file);
// The first bytes of the content, without unpacking the rest.
std::string peek(const ZipMember& member, uint64_t count);
// Checks the CRC. A stored member stays where it is, and a deflated one goes to a temporary file.
FileRange unpack(const ZipMember& member);

// Writes an uncompressed zip64 archive with no dates in it. Members are laid out by their sizes,
// so that several can be filled in turns.
class ZipWriter {
 public:
  explicit ZipWriter(const fs::path& path) : file_(File::create(path)) {}

  // Returns the member's number.
  size_t add(const std::string& name, uint64_t size);
  void append(size_t number, std::string_view bytes);
  // Every member must be full.
  void finish();

 private:
  struct Member {
    std::string name;
    uint64_t offset = 0;  // of its local header
    uint64_t size = 0;
    uint64_t next = 0;  // where its next byte goes
    uint64_t end = 0;
    uint64_t crc = 0;
  };

  static std::string header(const Member& member, bool in_directory);
  void write_at(uint64_t offset, std::string_view bytes);

  File file_;
  std::vector<Member> members_;
  std::set<std::string> names_;
  uint64_t end_ = 0;
};

}  // namespace burnish
