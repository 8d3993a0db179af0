#include "burnish/base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr uint64_t kBlockBytes = uint64_t{1} << 20;

std::string hexadecimal(XXH128_hash_t hash) {
  return strf("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_blocks(const File& file, File* copy) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  const uint64_t size = file.size();
  std::vector<char> block(std::min(size, kBlockBytes));
  for (uint64_t offset = 0; offset < size; offset += kBlockBytes) {
    const size_t count = std::min(size - offset, kBlockBytes);
    file.read_at(offset, block.data(), count);
    XXH3_128bits_update(&state, block.data(), count);
    if (copy) copy->append(block.data(), count);
  }
  return hexadecimal(XXH3_128bits_digest(&state));
}

}  // namespace

std::string hash_bytes(std::string_view bytes) {
  return hexadecimal(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string hash_file(const fs::path& path) { return hash_blocks(File::open(path), nullptr); }

std::string copy_and_hash(const fs::path& from, const fs::path& to) {
  const File source = File::open(from);
  File copy = File::create(to);
  return hash_blocks(source, &copy);
}

}  // namespace burnish
