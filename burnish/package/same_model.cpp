#include "burnish/package/same_model.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/package/machines.h"

namespace burnish {
namespace {

void add_exact_hashes(const Report& report, std::set<std::string>& hashes) {
  for (const Candidate& row : report.candidates) {
    const bool is_exact =
        row.lossless && row.outcome != Outcome::rejected && row.outcome != Outcome::failed;
    if (is_exact && !row.hash.empty()) hashes.insert(row.hash);
  }
}

// The first version that was stored and verified is the export, which stands for the source.
void add_export_hash(const Report& report, std::set<std::string>& hashes) {
  const auto row = std::ranges::find_if(
      report.candidates, [](const Candidate& own) { return own.verified && !own.hash.empty(); });
  if (row != report.candidates.end()) hashes.insert(row->hash);
}

// Without their names, which exporters make up anew. Nothing if the model cannot be read.
std::optional<std::multiset<std::string>> weights_of(const PackageFolder& package) {
  const fs::path file = package.path / variants_of(package.manifest, 0).back().files.front();
  std::multiset<std::string> hashes;
  try {
    for_each_graph(read_onnx(file).graph, [&](const Graph& graph) {
      for (const auto& [name, tensor] : graph.constants) hashes.insert(hash_bytes(tensor.bytes()));
    });
  } catch (const InputError&) {
    return std::nullopt;
  }
  return hashes;
}

bool have_same_weights(const PackageFolder& a, const PackageFolder& b) {
  const std::string& first = a.manifest.components.front().call.weights;
  const std::string& second = b.manifest.components.front().call.weights;
  if (!first.empty() && !second.empty()) return first == second;
  const auto weights = weights_of(a);
  return weights && !weights->empty() && weights == weights_of(b);
}

}  // namespace

std::set<std::string> model_hashes(const PackageFolder& package) {
  std::set<std::string> hashes;
  const Manifest& manifest = package.manifest;
  for (const Report& report : package.inherited) add_exact_hashes(report, hashes);
  for (size_t i = 0; i < manifest.machines.size(); ++i) {
    const std::vector<Variant> variants = variants_of(manifest, i);
    add_exact_hashes(manifest.machines[i].report, hashes);
    if (!variants.back().lossless) add_export_hash(manifest.machines[i].report, hashes);
    for (const Variant& variant : variants) {
      // A stored model names its data file by that file's hash, so its own covers both.
      if ((variant.lossless || &variant == &variants.back()) && variant.encoder.empty())
        hashes.insert(hash_bytes(manifest.files.at(variant.files.front()).hash));
    }
  }
  return hashes;
}

bool has_model_hash(const PackageFolder& package, const std::set<std::string>& hashes) {
  return std::ranges::any_of(model_hashes(package),
                             [&](const std::string& hash) { return hashes.contains(hash); });
}

ModelMatch match_models(const PackageFolder& a, const PackageFolder& b,
                        const AnswersDiffer& differ) {
  const bool mergeable = are_mergeable(a, b);
  if (has_model_hash(a, model_hashes(b))) return mergeable ? ModelMatch::same : ModelMatch::close;
  if (!mergeable) return have_same_weights(a, b) ? ModelMatch::close : ModelMatch::other;
  if (differ(a, b)) return ModelMatch::other;
  return have_same_weights(a, b) ? ModelMatch::same : ModelMatch::close;
}

}  // namespace burnish
