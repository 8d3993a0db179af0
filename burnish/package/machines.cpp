#include "burnish/package/machines.h"

#include <algorithm>
#include <tuple>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/package/same_model.h"
#include "burnish/report/printable.h"

namespace burnish {
namespace {

// What tells one machine's variants from another's.
struct Kind {
  std::string name;
  Hardware hardware;
  bool on_gpu = false;
};

Kind kind_of(const Manifest& manifest, size_t machine) {
  const std::vector<Variant> variants = variants_of(manifest, machine);
  return {manifest.machines.at(machine).name, variants.back().hardware,
          traits_of(variants.front().runtime).on_gpu};
}

bool is_same(const Kind& a, const Kind& b) {
  if (!a.name.empty() || !b.name.empty()) return a.name == b.name;
  return a.hardware == b.hardware && a.on_gpu == b.on_gpu;
}

// An export may know more sizes than another, or name them differently.
bool have_same_types(const std::vector<ValueInfo>& a, const std::vector<ValueInfo>& b) {
  const auto type_of = [](const ValueInfo& info) { return std::pair(info.name, info.dtype); };
  return std::ranges::equal(a, b, {}, type_of, type_of);
}

bool has_unknown_parts(const Manifest& manifest) {
  const auto is_unknown = [](const Variant& own) {
    return !unknown_features(own.features).empty();
  };
  return manifest.components.size() > 1 ||
         std::ranges::any_of(manifest.components.front().variants, is_unknown);
}

// The code's fingerprint counts only where no hash shows them to be of one model.
bool have_same_call(const PackageFolder& first, const PackageFolder& other) {
  const CallConvention& a = first.manifest.components.front().call;
  const CallConvention& b = other.manifest.components.front().call;
  return have_same_arguments(a, b) && (a.code.empty() || b.code.empty() || a.code == b.code ||
                                       has_model_hash(first, model_hashes(other)));
}

// One module's export may be exact on one machine and not on another.
bool have_same_features(const Manifest& a, const Manifest& b) {
  const auto without_inexact = [](auto features) {
    std::erase(features, kInexact);
    return features;
  };
  return without_inexact(a.features) == without_inexact(b.features);
}

// Null if none differs.
const char* differing_part(const PackageFolder& first, const PackageFolder& other) {
  const Component& a = first.manifest.components.front();
  const Component& b = other.manifest.components.front();
  if (a.inputs != b.inputs) return "inputs";
  if (!have_same_types(a.outputs, b.outputs)) return "outputs";
  return have_same_call(first, other) && have_same_features(first.manifest, other.manifest)
             ? nullptr
             : "weights or calls";
}

void require_mergeable(const PackageFolder& first, const PackageFolder& other) {
  if (has_unknown_parts(other.manifest))
    throw Unsupported("a package has parts that this version does not know.\nUpgrade Burnish.");
  const char* part = differing_part(first, other);
  if (!part) return;
  throw InputError(
      strf("the packages are of different models: their {} differ.\nOptimize one "
           "model, with like samples, on each machine.",
           part));
}

class Merger {
 public:
  Merger(const PackageFolder& first, fs::path folder) : folder_(std::move(folder)) {
    fs::create_directories(folder_ / kFilesName);
    Component& component = manifest_.components.emplace_back(first.manifest.components.front());
    component.variants.clear();
    for (const auto& [name, path] : component.side_files) copy(first, path, path);
  }

  void add(const PackageFolder& package, size_t machine) {
    const Kind kind = kind_of(package.manifest, machine);
    if (std::ranges::any_of(kinds_, [&](const Kind& kept) { return is_same(kept, kind); })) return;
    for (const std::string& feature : package.manifest.features) {
      if (!manifest_.has_feature(feature)) manifest_.features.push_back(feature);
    }
    for (Variant& variant : variants_of(package.manifest, machine)) {
      for (const auto* files : {&variant.files, &variant.encoder}) {
        for (const std::string& path : *files) copy(package, path, path);
      }
      variant.machine = kinds_.size();
      manifest_.components.front().variants.push_back(std::move(variant));
    }
    Machine& kept = manifest_.machines.emplace_back(package.manifest.machines.at(machine));
    const std::string page = kept.page;
    const std::string hash = package.manifest.files.at(page).hash;
    kept.page = kinds_.empty() ? std::string(kReportName) : strf("{}/{}.html", kFilesName, hash);
    copy(package, page, kept.page);
    kinds_.push_back(kind);
  }

  PackageFolder finish() const { return write_manifest(manifest_, folder_); }

 private:
  void copy(const PackageFolder& package, const std::string& from, const std::string& to) {
    const StoredFile& stored = package.manifest.files.at(from);
    const auto [kept, is_new] = manifest_.files.try_emplace(to, stored);
    if (is_new) copy_stored_file(package, from, folder_ / to);
    if (kept->second.hash != stored.hash)
      throw InputError(
          strf("the packages have different files at '{}'.\nOptimize the model again.", to));
  }

  fs::path folder_;
  Manifest manifest_;
  std::vector<Kind> kinds_;
};

}  // namespace

std::vector<Variant> variants_of(const Manifest& manifest, size_t machine) {
  std::vector<Variant> variants = manifest.components.front().variants;
  std::erase_if(variants, [&](const Variant& variant) { return variant.machine != machine; });
  return variants;
}

std::string describe_machine(const Manifest& manifest, size_t machine) {
  const Kind kind = kind_of(manifest, machine);
  return printable(strf("{}{}, {}{}", kind.name.empty() ? "" : kind.name + ": ",
                        kind.hardware.processor,
                        counted(static_cast<uint64_t>(kind.hardware.cores), "core"),
                        kind.on_gpu ? ", with a GPU" : ""));
}

size_t choose_machine(const Manifest& manifest, const std::string& name, const Hardware& here,
                      const std::function<bool()>& gpu_works) {
  std::vector<Kind> kinds;
  std::vector<std::string> names;
  for (size_t i = 0; i < manifest.machines.size(); ++i) {
    const Kind& kind = kinds.emplace_back(kind_of(manifest, i));
    if (!name.empty() && kind.name == name) return i;
    if (!kind.name.empty()) names.push_back(kind.name);
  }
  if (!name.empty()) {
    throw InputError(strf("the package has no machine '{}'.\n{}.", name,
                          names.empty() ? "Leave out the name: none of its machines has one"
                                        : printable("Choose from " + quoted_list(names))));
  }
  const bool has_gpu = kinds.size() > 1 && std::ranges::any_of(kinds, &Kind::on_gpu) && gpu_works();
  const auto fit = [&](const Kind& kind) {
    const Hardware& there = kind.hardware;
    std::vector<std::string> apart;
    std::ranges::set_symmetric_difference(there.features, here.features, std::back_inserter(apart));
    return std::tuple(kind.on_gpu == has_gpu, there.architecture == here.architecture,
                      -std::ssize(apart), there.processor == here.processor,
                      -std::abs(there.cores - here.cores));
  };
  return static_cast<size_t>(std::ranges::max_element(kinds, {}, fit) - kinds.begin());
}

bool are_namesakes(const MachineOf& a, const MachineOf& b) {
  return is_same(kind_of(a.package->manifest, a.index), kind_of(b.package->manifest, b.index));
}

bool have_same_hardware(const MachineOf& a, const MachineOf& b) {
  return kind_of(a.package->manifest, a.index).hardware ==
         kind_of(b.package->manifest, b.index).hardware;
}

bool are_mergeable(const PackageFolder& a, const PackageFolder& b) {
  return !has_unknown_parts(a.manifest) && !has_unknown_parts(b.manifest) && !differing_part(a, b);
}

PackageFolder merge_picks(const PackageFolder& first, const std::vector<MachineOf>& picks,
                          const fs::path& folder) {
  Merger merger(first, folder);
  for (const MachineOf& pick : picks) merger.add(*pick.package, pick.index);
  return merger.finish();
}

PackageFolder merge_packages(const std::vector<PackageFolder>& packages, const fs::path& folder) {
  std::vector<MachineOf> picks;
  for (const PackageFolder& package : packages) {
    require_mergeable(packages.front(), package);
    for (size_t i = 0; i < package.manifest.machines.size(); ++i) picks.push_back({&package, i});
  }
  return merge_picks(packages.front(), picks, folder);
}

}  // namespace burnish
