#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/arrays/zip.h"

namespace burnish {
namespace {

constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
constexpr uint64_t kEndSize = 22;
constexpr uint64_t kEnd64Size = 56;
constexpr uint64_t kLocatorSize = 20;
constexpr uint64_t kLongestComment = 0xffff;
constexpr uint64_t kHarmlessBytes = 2'000'000'000;
constexpr uint64_t kMostExpansion = 200;
constexpr uint64_t kChunk = uint64_t{1} << 16;

FileRange range_of(const std::shared_ptr<const File>& file, uint64_t offset, uint64_t size) {
  const uint64_t total = file->size();
  if (offset > total || size > total - offset) {
    refuse_damaged(*file,
                   strf("it lists {} bytes at offset {}, but has only {}", size, offset, total));
  }
  return {file, offset, size};
}

std::string read_range(const std::shared_ptr<const File>& file, uint64_t offset, uint64_t size) {
  return range_of(file, offset, size).head(size);
}

// Takes the little-endian fields of zip records in turn.
struct Record {
  const File& file;
  std::string_view rest;

  std::string_view take(uint64_t size) {
    if (size > rest.size()) refuse_damaged(file, "a zip record is cut short");
    const std::string_view bytes = rest.substr(0, size);
    rest.remove_prefix(size);
    return bytes;
  }

  uint64_t number(size_t width) {
    uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  void expect(std::string_view signature) {
    if (take(signature.size()) != signature) refuse_damaged(file, "a zip record is out of place");
  }
};

std::string read_directory(const std::shared_ptr<const File>& file) {
  const uint64_t tail_size = std::min(file->size(), kLocatorSize + kEndSize + kLongestComment);
  const std::string tail = read_range(file, file->size() - tail_size, tail_size);
  const size_t at =
      tail_size < kEndSize ? std::string::npos : tail.rfind(zip::kEnd, tail_size - kEndSize);
  if (at == std::string::npos) refuse_damaged(*file, "the zip directory at its end is missing");

  const std::string_view bytes = tail;
  if (at >= kLocatorSize && bytes.substr(at - kLocatorSize).starts_with(zip::kEnd64Locator)) {
    Record locator{*file, bytes.substr(at - kLocatorSize)};
    locator.take(8);  // signature, disk
    const std::string end_bytes = read_range(file, locator.number(8), kEnd64Size);
    Record end{*file, end_bytes};
    end.expect(zip::kEnd64);
    end.take(36);  // size, versions, disks, counts
    const uint64_t size = end.number(8);
    return read_range(file, end.number(8), size);
  }
  Record end{*file, bytes.substr(at)};
  end.take(12);  // signature, disks, counts
  const uint64_t size = end.number(4);
  return read_range(file, end.number(4), size);
}

void widen(Record extras, std::initializer_list<uint64_t*> fields) {
  while (extras.rest.size() >= 4) {
    const uint64_t id = extras.number(2);
    Record extra{extras.file, extras.take(extras.number(2))};
    if (id != zip::kExtra64) continue;
    for (uint64_t* field : fields) {
      if (*field == zip::kSeeExtra64) *field = extra.number(8);
    }
  }
}

// A local header's sizes are zero when a data descriptor follows. Its name is the only check of
// the directory's, which no CRC covers.
uint64_t content_offset(const std::shared_ptr<const File>& file, uint64_t header_offset,
                        const std::string& name) {
  const std::string bytes = read_range(file, header_offset, zip::kLocalHeaderSize + name.size());
  Record header{*file, bytes};
  header.expect(zip::kLocalHeader);
  header.take(22);
  const uint64_t name_size = header.number(2);
  const uint64_t extras_size = header.number(2);
  if (name_size != name.size() || header.rest != name) {
    refuse_damaged(*file, "a member has two different names");
  }
  return header_offset + zip::kLocalHeaderSize + name_size + extras_size;
}

ZipMember read_entry(const std::shared_ptr<const File>& file, Record& entry) {
  ZipMember member;
  entry.expect(zip::kDirectoryEntry);
  entry.take(4);  // versions
  member.encrypted = (entry.number(2) & 1) != 0;
  member.method = entry.number(2);
  entry.take(4);  // time, date
  member.crc = entry.number(4);
  uint64_t packed_size = entry.number(4);
  member.size = entry.number(4);
  const uint64_t name_size = entry.number(2);
  const uint64_t extras_size = entry.number(2);
  const uint64_t comment_size = entry.number(2);
  entry.take(8);  // disk, attributes
  uint64_t offset = entry.number(4);
  member.name = entry.take(name_size);
  widen({*file, entry.take(extras_size)}, {&member.size, &packed_size, &offset});
  // A damaged length would hide the next member.
  if (entry.take(comment_size).starts_with(zip::kDirectoryEntry)) {
    refuse_damaged(*file, "a zip record is out of place");
  }
  member.packed = range_of(file, content_offset(file, offset, member.name), packed_size);
  return member;
}

// Throws for a member that cannot be unpacked.
bool is_deflated(const ZipMember& member) {
  const File& file = *member.packed.file;
  if (member.encrypted || (member.method != kStored && member.method != kDeflated)) {
    throw InputError(
        strf("{}: '{}' is {}.\nSave the arrays with numpy.savez or numpy.savez_compressed.",
             file.path().string(), member.name,
             member.encrypted ? "encrypted" : strf("compressed by zip method {}", member.method)));
  }
  if (member.method == kStored && member.size != member.packed.size) {
    refuse_damaged(file, strf("'{}' has two different sizes", member.name));
  }
  return member.method == kDeflated;
}

// Hands over exactly `count` bytes of content, so no stream can expand past its stated size.
void inflate_member(const ZipMember& member, uint64_t count,
                    const std::function<void(std::string_view)>& take) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw RuntimeFailure("zlib cannot start.");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  FileRange unread = member.packed;
  std::string input;
  std::string output(std::min(kChunk, count), '\0');
  while (count > 0) {
    if (stream.avail_in == 0) {
      input = unread.head(kChunk);
      unread.offset += input.size();
      unread.size -= input.size();
      stream.next_in = reinterpret_cast<const Bytef*>(input.data());
      stream.avail_in = static_cast<uInt>(input.size());
    }
    const uint64_t room = std::min(kChunk, count);
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = static_cast<uInt>(room);
    const int status = inflate(&stream, Z_NO_FLUSH);
    const uint64_t made = room - stream.avail_out;
    count -= made;
    if (status != Z_OK && !(status == Z_STREAM_END && count == 0)) {
      refuse_damaged(*unread.file, strf("'{}' does not unpack", member.name));
    }
    take({output.data(), made});
  }
}

}  // namespace

void zip::check_expansion(const std::string& subject, uint64_t packed, uint64_t unpacked) {
  if (unpacked <= kHarmlessBytes || unpacked / kMostExpansion <= packed) return;
  throw InputError(
      strf("{} would unpack from {} bytes to {}, which is over {} times as many.\nIf it is yours, "
           "save it without compression.",
           subject, packed, unpacked, kMostExpansion));
}

std::vector<ZipMember> list_zip(const std::shared_ptr<const File>& file) {
  const std::string directory = read_directory(file);
  std::vector<ZipMember> members;
  uint64_t packed_size = 0;
  uint64_t unpacked_size = 0;
  for (Record entries{*file, directory}; !entries.rest.empty();) {
    ZipMember member = read_entry(file, entries);
    // Members that share their bytes could expand without bound.
    packed_size += member.packed.size;
    if (packed_size > file->size()) refuse_damaged(*file, "its members overlap");
    unpacked_size += std::min(member.size, UINT64_MAX - unpacked_size);
    if (!member.name.ends_with('/')) members.push_back(std::move(member));
  }
  zip::check_expansion(file->path().string(), file->size(), unpacked_size);
  return members;
}

std::string peek(const ZipMember& member, uint64_t count) {
  if (!is_deflated(member)) return member.packed.head(count);
  std::string head;
  inflate_member(member, std::min(count, member.size),
                 [&](std::string_view bytes) { head += bytes; });
  return head;
}

FileRange unpack(const ZipMember& member) {
  uLong crc = 0;
  const auto add_to_crc = [&](std::string_view bytes) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  FileRange content = member.packed;
  if (is_deflated(member)) {
    auto file = std::make_shared<File>(File::temporary());
    inflate_member(member, member.size, [&](std::string_view bytes) {
      add_to_crc(bytes);
      file->append(bytes);
    });
    content = {std::move(file), 0, member.size};
  } else {
    for (uint64_t at = 0; at < content.size; at += kChunk) {
      add_to_crc(FileRange{content.file, content.offset + at, content.size - at}.head(kChunk));
    }
  }
  if (crc != member.crc) {
    refuse_damaged(*member.packed.file, strf("'{}' fails its checksum", member.name));
  }
  return content;
}

}  // namespace burnish
