// An entry is a line of JSON that lists its tensors, then their bytes, each from a multiple of 64.

#include "burnish/formats/cache.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "burnish/base/atomic.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/base/version.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/skeleton.h"

namespace burnish {
namespace {

constexpr size_t kAlignment = 64;
constexpr uint64_t kLargestCallBytes = uint64_t{1} << 20;
constexpr uint64_t kLargestMemoBytes = uint64_t{32} << 20;
// Less work than this is not worth a file.
constexpr double kLeastSeconds = 0.05;

size_t padding_after(size_t bytes) { return (kAlignment - bytes % kAlignment) % kAlignment; }

uint64_t bytes_of(const TensorMap& tensors) {
  uint64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.bytes().size();
  return bytes;
}

// What is named by a hash, in one of the cache's folders.
std::vector<fs::path> entries_in(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (is_hash(entry.path().filename().string())) entries.push_back(entry.path());
  }
  return entries;
}

uint64_t size_of(const fs::path& path) {
  std::error_code error;
  uint64_t bytes = 0;
  for (const auto& entry : fs::directory_iterator(path, error)) bytes += size_of(entry.path());
  const uint64_t own = fs::file_size(path, error);
  return error ? bytes : own;
}

TensorMap read_entry(const fs::path& path) {
  const auto file = std::make_shared<MappedFile>(path);
  const std::string_view bytes = file->bytes();
  size_t at = std::min(bytes.find('\n'), bytes.size());
  // An integer that is too large is read as a float, which cannot be converted back.
  const auto header = nlohmann::json::parse(bytes.substr(0, at++), [](int, auto, auto& value) {
    if (value.is_number_float()) throw InputError("a size is no whole number");
    return true;
  });
  TensorMap tensors;
  for (const auto& item : header.at("tensors")) {
    const auto dtype = item.at(1).get<DType>();
    const auto shape = item.at(2).get<Shape>();
    at += padding_after(at);
    const size_t size = byte_count(dtype, shape);
    if (at > bytes.size() || size > bytes.size() - at) throw InputError("it is cut short");
    tensors[item.at(0)] = Tensor::view(dtype, shape, bytes.data() + at, file);
    at += size;
  }
  if (header.at("hash") != hash_of(tensors)) throw InputError("it does not match its hash");
  return tensors;
}

// It holds weights, and figures from the user's samples. A cache folder that the user made keeps
// its permissions, since it may hold other things.
void make_private_folder(const fs::path& entries) {
  const fs::path cache = entries.parent_path();
  if (fs::create_directories(cache) || cache == default_cache_folder())
    fs::permissions(cache, fs::perms::owner_all);
  fs::create_directory(entries);
  fs::permissions(entries, fs::perms::owner_all);
}

void write_entry(const fs::path& path, const TensorMap& tensors) {
  nlohmann::json header = {{"hash", hash_of(tensors)}, {"tensors", nlohmann::json::array()}};
  for (const auto& [name, tensor] : tensors)
    header["tensors"].push_back({name, tensor.dtype(), tensor.shape()});
  File file = File::create(path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  file.append(header.dump() + "\n");
  for (const auto& [name, tensor] : tensors) {
    file.append(std::string(padding_after(file.size()), '\0'));
    file.append(tensor.bytes());
  }
}

}  // namespace

fs::path default_cache_folder() {
  const char* given = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (given && *given) return fs::path(given) / "burnish";
  return home && *home ? fs::path(home) / ".cache" / "burnish" : fs::path();
}

std::string hash_of(const TensorMap& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text += strf("{} {} {} {}\n", name.size(), name, describe(tensor), hash_bytes(tensor.bytes()));
  }
  return hash_bytes(text);
}

std::string hash_of(const Model& model) {
  const Skeleton skeleton = skeleton_of(model);
  ScratchFolder scratch;
  std::string text = hash_of(skeleton.weights);
  for (const fs::path& file : write_onnx(skeleton.model, scratch.path() / "model.onnx"))
    text += hash_file(file);
  return hash_bytes(text);
}

std::string Cache::key_of(std::vector<std::string> parts) {
  parts.emplace_back(kVersion);
  return hash_bytes(join(parts, "\n"));
}

fs::path Cache::path_of(const std::string& key) const { return folder_ / "entries" / key; }

std::optional<TensorMap> Cache::find(const std::string& key) {
  std::error_code ignored;
  if (!is_on() || !fs::exists(path_of(key), ignored)) return std::nullopt;
  try {
    TensorMap tensors = read_entry(path_of(key));
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), ignored);
    ++hits_;
    return tensors;
  } catch (const std::exception&) {
    forget(key);
    return std::nullopt;
  }
}

void Cache::store(const std::string& key, const TensorMap& tensors) {
  if (!is_on() || bytes_of(tensors) > limit_) return;
  try {
    make_private_folder(path_of(key).parent_path());
    write_file_atomically(path_of(key), [&](const fs::path& file) { write_entry(file, tensors); });
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now());
    make_room();
  } catch (const std::exception& error) {
    fault_ = first_line(error.what());
  }
}

bool Cache::forget(const std::string& key) const {
  std::error_code ignored;
  return is_on() && fs::remove(path_of(key), ignored);
}

void Cache::make_room() const {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code ignored;
  for (const fs::path& path : entries_in(folder_ / "entries"))
    entries.emplace_back(fs::last_write_time(path, ignored), path);
  std::ranges::sort(entries, std::greater());
  uint64_t bytes = 0;
  for (const auto& [time, path] : entries) {
    bytes += size_of(path);
    if (bytes > limit_) fs::remove(path, ignored);
  }
}

CacheUse Cache::use() const {
  CacheUse use;
  for (const char* part : {"entries", "tensorrt"}) {
    for (const fs::path& path : entries_in(folder_ / part))
      use = {use.entries + 1, use.bytes + size_of(path)};
  }
  return use;
}

void Cache::clear() const {
  for (const char* part : {"entries", "tensorrt"}) {
    for (const fs::path& path : entries_in(folder_ / part)) {
      std::error_code error;
      fs::remove_all(path, error);
      if (!error) continue;
      throw RuntimeFailure(strf("cannot remove {}: {}.\nCheck the folder's permissions.",
                                path.string(), error.message()));
    }
  }
}

Memo::Memo(Cache& cache, std::string key) : cache_(cache), key_(std::move(key)) {
  const TensorMap stored = cache_.find(key_).value_or(TensorMap());
  for (const auto& [name, tensor] : stored)
    calls_[name.substr(0, kHashDigits)][name.substr(kHashDigits)] = tensor;
  bytes_ = bytes_of(stored);
}

Memo::~Memo() {
  if (unsaved_seconds_ < kLeastSeconds) return;
  TensorMap all;
  for (const auto& [call, outputs] : calls_) {
    for (const auto& [name, tensor] : outputs) all[call + name] = tensor;
  }
  cache_.store(key_, all);
}

TensorMap Memo::get(const TensorMap& inputs, const std::function<TensorMap()>& compute) {
  const std::string call = hash_of(inputs);
  if (const auto known = calls_.find(call); known != calls_.end()) return known->second;
  const auto start = std::chrono::steady_clock::now();
  TensorMap outputs = compute();
  const uint64_t bytes = bytes_of(outputs);
  if (bytes > kLargestCallBytes || bytes_ + bytes > kLargestMemoBytes) return outputs;
  unsaved_seconds_ +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  bytes_ += bytes;
  return calls_[call] = std::move(outputs);
}

}  // namespace burnish
