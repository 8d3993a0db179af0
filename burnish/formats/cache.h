#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/ir/graph.h"

namespace burnish {

// "burnish" in the user's cache folder. Empty if there is none.
fs::path default_cache_folder();

std::string hash_of(const TensorMap& tensors);
std::string hash_of(const Model& model);

struct CacheUse {
  size_t entries = 0;
  uint64_t bytes = 0;
};

// Tensors by the hash of all that they depend on. Any number of processes may share the folder. An
// entry that is damaged counts as absent, and one that cannot be written costs only time.
class Cache {
 public:
  Cache() = default;  // keeps nothing
  Cache(fs::path folder, uint64_t limit, bool keeps_outputs = false)
      : folder_(std::move(folder)), limit_(limit), keeps_outputs_(keeps_outputs) {}

  bool is_on() const { return !folder_.empty() && limit_ > 0; }
  // Whether it may hold outputs or statistics of the user's samples, which can give them away.
  bool keeps_outputs() const { return is_on() && keeps_outputs_; }
  // The key also covers this version of Burnish.
  static std::string key_of(std::vector<std::string> parts);

  std::optional<TensorMap> find(const std::string& key);
  // The entries that were used longest ago make room.
  void store(const std::string& key, const TensorMap& tensors);
  // Returns whether there was such an entry.
  bool forget(const std::string& key) const;

  size_t hits() const { return hits_; }
  // Why the last entry that failed was not written.
  const std::string& fault() const { return fault_; }

  // These count TensorRT's engines too. Files that are not Burnish's stay.
  CacheUse use() const;
  void clear() const;

 private:
  fs::path path_of(const std::string& key) const;
  void make_room() const;

  fs::path folder_;
  uint64_t limit_ = 0;
  bool keeps_outputs_ = false;
  size_t hits_ = 0;
  std::string fault_;
};

// One function's outputs by its inputs, as one entry. What was added is stored when it goes, so an
// interrupted job keeps it too.
class Memo {
 public:
  Memo(Cache& cache, std::string key);
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo();

  bool is_empty() const { return calls_.empty(); }
  // Large outputs are computed each time.
  TensorMap get(const TensorMap& inputs, const std::function<TensorMap()>& compute);

 private:
  Cache& cache_;
  std::string key_;
  std::map<std::string, TensorMap> calls_;  // by the inputs' hash
  uint64_t bytes_ = 0;
  double unsaved_seconds_ = 0;
};

}  // namespace burnish
