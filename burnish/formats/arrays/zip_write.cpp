#include <unistd.h>
#include <zlib.h>

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/arrays/zip.h"

namespace burnish {
namespace {

constexpr uint64_t kVersion64 = 45;
constexpr uint64_t kUtf8Names = 1 << 11;
constexpr uint64_t kEarliestDate = 0x21;  // 1 January 1980
constexpr uint64_t kMax16 = 0xffff;

// Little-endian.
void put(std::string& out, size_t width, std::initializer_list<uint64_t> values) {
  for (uint64_t value : values) out.append(reinterpret_cast<const char*>(&value), width);
}

// An archive without members has only the classic record, by which readers recognise it.
std::string end_records(uint64_t count, uint64_t directory_offset, uint64_t directory_size) {
  std::string out;
  if (count > 0) {
    out += zip::kEnd64;
    put(out, 8, {44});  // the size of the rest of this record
    put(out, 2, {kVersion64, kVersion64});
    put(out, 4, {0, 0});  // disks
    put(out, 8, {count, count, directory_size, directory_offset});
    out += zip::kEnd64Locator;
    put(out, 4, {0});
    put(out, 8, {directory_offset + directory_size});
    put(out, 4, {1});
  }
  out += zip::kEnd;
  put(out, 2, {0, 0, std::min(count, kMax16), std::min(count, kMax16)});
  put(out, 4,
      {std::min(directory_size, zip::kSeeExtra64), std::min(directory_offset, zip::kSeeExtra64)});
  put(out, 2, {0});  // no comment
  return out;
}

}  // namespace

std::string ZipWriter::header(const Member& member, bool in_directory) {
  std::string extra;
  put(extra, 8, {member.size, member.size});
  if (in_directory) put(extra, 8, {member.offset});

  std::string out(in_directory ? zip::kDirectoryEntry : zip::kLocalHeader);
  if (in_directory) put(out, 2, {kVersion64});
  put(out, 2, {kVersion64, kUtf8Names, /*method*/ 0, /*time*/ 0, kEarliestDate});
  put(out, 4, {member.crc, zip::kSeeExtra64, zip::kSeeExtra64});
  put(out, 2, {member.name.size(), 4 + extra.size()});
  if (in_directory) {
    put(out, 2, {/*comment*/ 0, /*disk*/ 0, /*attributes*/ 0});
    put(out, 4, {/*attributes*/ 0, zip::kSeeExtra64});
  }
  out += member.name;
  put(out, 2, {zip::kExtra64, extra.size()});
  return out + extra;
}

size_t ZipWriter::add(const std::string& name, uint64_t size) {
  if (name.size() > kMax16 || name.find('\0') != std::string::npos) {
    throw InputError(strf("an archive cannot hold the name that starts with '{}'.\nRename it.",
                          name.substr(0, std::min<size_t>(60, name.find('\0')))));
  }
  if (!names_.insert(name).second) {
    throw InputError(strf("two arrays would both be saved as '{}'.\nRename one of them.", name));
  }
  Member member{name, end_, size};
  member.next = end_ + header(member, false).size();
  end_ = member.end = member.next + size;
  members_.push_back(std::move(member));
  return members_.size() - 1;
}

void ZipWriter::append(size_t number, std::string_view bytes) {
  // zlib takes a null pointer as the request to start again.
  if (bytes.empty()) return;
  Member& member = members_.at(number);
  write_at(member.next, bytes);
  member.next += bytes.size();
  member.crc = crc32_z(member.crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void ZipWriter::finish() {
  std::string directory;
  for (const Member& member : members_) {
    if (member.next != member.end) {
      throw InternalError(strf("'{}' was not given its {} bytes.", member.name, member.size));
    }
    write_at(member.offset, header(member, false));
    directory += header(member, true);
  }
  write_at(end_, directory + end_records(members_.size(), end_, directory.size()));
}

void ZipWriter::write_at(uint64_t offset, std::string_view bytes) {
  if (lseek(file_.descriptor(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    throw RuntimeFailure(strf("cannot write {}: {}.\nGive the path of a regular file.",
                              file_.path().string(), system_error_text()));
  }
  file_.append(bytes);
}

}  // namespace burnish
