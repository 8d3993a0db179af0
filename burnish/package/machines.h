#pragma once

#include <functional>
#include <string>
#include <vector>

#include "burnish/package/folder.h"

// A package has variants and a report for each kind of machine that it was optimized on.

namespace burnish {

// In order of preference.
std::vector<Variant> variants_of(const Manifest& manifest, size_t machine);

// "c7i: Intel Xeon, 8 cores"
std::string describe_machine(const Manifest& manifest, size_t machine);

// The machine of that name. For an empty one, that whose winner is most likely the fastest here:
// with a GPU only if one works, then with the same kernels, processor and cores, then with the most
// features in common, and then the newest. Throws InputError for an unknown name.
size_t choose_machine(const Manifest& manifest, const std::string& name, const Hardware& here,
                      const std::function<bool()>& gpu_works);

// One machine of a package.
struct MachineOf {
  const PackageFolder* package = nullptr;
  size_t index = 0;

  const Report& report() const { return package->manifest.machines.at(index).report; }
};

// Whether a package has room for only one of them.
bool are_namesakes(const MachineOf& a, const MachineOf& b);
bool have_same_hardware(const MachineOf& a, const MachineOf& b);

// Whether they have the same inputs, outputs and call, and no parts that this version lacks.
bool are_mergeable(const PackageFolder& a, const PackageFolder& b);

// Writes those machines, with the interface and the side files of `first`, in a new folder.
PackageFolder merge_picks(const PackageFolder& first, const std::vector<MachineOf>& picks,
                          const fs::path& folder);

// Writes one package with the machines of all, in a new folder whose path is absolute. Of two with
// one name, or without a name and of one kind, the earlier in the list stays. Throws InputError
// unless all have the same inputs, outputs and call.
PackageFolder merge_packages(const std::vector<PackageFolder>& packages, const fs::path& folder);

}  // namespace burnish
