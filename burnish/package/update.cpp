#include "burnish/package/update.h"

#include <algorithm>

#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/package/compare_searches.h"
#include "burnish/package/machines.h"

namespace burnish {
namespace {

using Picks = std::vector<MachineOf>;

constexpr const char* kMayBeBetter =
    "its winner may be better, as the new package's search was cut short";

bool is_whole(const PackageFolder& package) {
  try {
    read_package(package.path);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Picks machines_of(const PackageFolder& package) {
  Picks picks;
  for (size_t i = 0; i < package.manifest.machines.size(); ++i) picks.push_back({&package, i});
  return picks;
}

std::string describe_all(const Picks& picks) {
  std::vector<std::string> names;
  for (const MachineOf& pick : picks)
    names.push_back(describe_machine(pick.package->manifest, pick.index));
  return join(names, "; ");
}

std::map<std::string, std::string> side_file_hashes(const Manifest& manifest) {
  std::map<std::string, std::string> hashes;
  for (const auto& [name, path] : manifest.components.front().side_files)
    hashes[name] = manifest.files.at(path).hash;
  return hashes;
}

// What a package would do to the older one at its target, if both were of one model.
struct Plan {
  Picks merged;           // in order, each kind once
  Picks kept;             // those of the older package among them
  Picks displaced;        // better ones of the older package that may not stay
  bool declined = false;  // a new winner gave way to a better one
};

Plan plan_for(const PackageFolder& package, const PackageFolder& older) {
  Plan plan;
  const Picks earlier = machines_of(older);
  const bool same_side_files =
      side_file_hashes(package.manifest) == side_file_hashes(older.manifest);
  Picks last;
  for (const MachineOf& own : machines_of(package)) {
    const auto namesake = std::ranges::find_if(
        earlier, [&](const MachineOf& other) { return are_namesakes(own, other); });
    const auto is_beaten_by = [&](const MachineOf& other) {
      return package.is_fresh && falls_short_of(own.report(), other.report()) &&
             may_stand_in(other.report(), own.report(), same_side_files);
    };
    const bool is_inherited = std::ranges::count(package.inherited, own.report()) > 0;
    if (namesake == earlier.end()) {
      // Among machines of like hardware, loading takes the first.
      const bool hides_better = std::ranges::any_of(earlier, [&](const MachineOf& other) {
        return have_same_hardware(own, other) && is_beaten_by(other);
      });
      (is_inherited || hides_better ? last : plan.merged).push_back(own);
    } else if (is_inherited) {
      if (namesake->report() == own.report()) last.push_back(own);
    } else if (is_beaten_by(*namesake)) {
      plan.declined = true;
    } else {
      if (falls_short_of(own.report(), namesake->report())) plan.displaced.push_back(*namesake);
      plan.merged.push_back(own);
    }
  }
  for (const MachineOf& other : earlier) {
    const auto replaces = [&](const MachineOf& own) { return are_namesakes(own, other); };
    if (std::ranges::none_of(plan.merged, replaces) && std::ranges::none_of(last, replaces))
      plan.kept.push_back(other);
  }
  for (const Picks* more : {&plan.kept, &last})
    plan.merged.insert(plan.merged.end(), more->begin(), more->end());
  return plan;
}

// Writes to a target that is locked, and that held `older` when it was looked at.
class Writer {
 public:
  Writer(const fs::path& target, const TargetLock& lock, const std::optional<PackageFolder>& older)
      : target_(target), lock_(lock), text_(older ? older->text : "") {}

  // Returns the folder's new name, which it gets once its successor is complete.
  const fs::path& set_aside() {
    return aside_ = free_name(package_beside(lock_.target(), "previous"));
  }

  void copy(const PackageFolder& package) const {
    write([&](const fs::path& fresh) { copy_package(package, fresh); });
  }
  void merge(const PackageFolder& package, const Picks& picks) const {
    write([&](const fs::path& fresh) { merge_picks(package, picks, fresh); });
  }

 private:
  void write(const WriteFunction& content) const {
    write_folder_atomically(lock_, content, [&] {
      check_replaceable_by_package(lock_.target());
      // Not every file system has locks.
      if (const auto now = package_at(lock_.target()); (now ? now->text : "") != text_) {
        throw NameTaken(strf("another program changed {} during the save.\nSave the package again.",
                             target_.string()));
      }
      if (!aside_.empty()) fs::rename(lock_.target(), aside_);
    });
  }

  const fs::path& target_;
  const TargetLock& lock_;
  std::string text_;
  fs::path aside_;
};

// It takes the place of the model's last unfinished result, so that those do not pile up.
fs::path save_as_unfinished(const PackageFolder& package, const fs::path& target) {
  fs::path folder = package_beside(target, "unfinished");
  if (const auto last = package_at(folder); last && has_model_hash(*last, model_hashes(package))) {
    const Picks own = machines_of(package);
    const auto is_superseded = [&](const MachineOf& other) {
      return was_cut_short(other.report()) && are_namesakes(own.front(), other);
    };
    if (std::ranges::all_of(machines_of(*last), is_superseded)) {
      save_package(package, folder);
      return folder;
    }
  }
  return save_under_free_name(package, folder);
}

}  // namespace

Updated update_package(const PackageFolder& package, const fs::path& target, NamedBy named_by,
                       const AnswersDiffer& differ) {
  check_package_target(target);
  const TargetLock lock(target);
  const std::optional<PackageFolder> older = package_at(lock.target());
  const Plan plan = older ? plan_for(package, *older) : Plan();
  Writer writer(target, lock, older);
  Updated updated{target};

  const bool is_vacant = !is_package(lock.target());
  if (is_vacant || (named_by == NamedBy::user && plan.kept.empty() && plan.displaced.empty())) {
    writer.copy(package);
    return updated;
  }
  const ModelMatch match = older ? match_models(package, *older, differ) : ModelMatch::other;
  const bool is_same = match == ModelMatch::same || (match == ModelMatch::close &&
                                                     has_model_hash(package, model_hashes(*older)));
  if (named_by == NamedBy::burnish && !is_same) fail_as_another_models(target);

  const auto set_aside = [&](const std::string& reason) {
    const fs::path aside = writer.set_aside().filename();
    updated.notes.push_back(
        strf("the package that was at {} is now {}: {}.", target.string(), aside.string(), reason));
  };
  if (plan.kept.empty() || match != ModelMatch::same || !is_whole(*older)) {
    if (match == ModelMatch::other && !plan.kept.empty()) {
      updated.notes.push_back(
          strf("{} held another model, which is replaced with its winners ({}).", target.string(),
               describe_all(plan.kept)));
    } else if (!plan.kept.empty()) {
      set_aside(strf("its winners ({}) cannot be merged, as it {}", describe_all(plan.kept),
                     match == ModelMatch::same ? "is damaged"
                     : is_same                 ? "has other inputs, outputs or calls"
                                               : "is not shown to be the same model"));
    } else if (match != ModelMatch::other && !plan.displaced.empty()) {
      set_aside(kMayBeBetter);
    }
    writer.copy(package);
    return updated;
  }

  if (plan.declined) {
    updated.folder = save_as_unfinished(package, target);
    updated.notes.push_back(
        strf("the search was cut short, so {} keeps its earlier winner. The new result is in {}.",
             target.string(), updated.folder.string()));
  }
  if (!plan.displaced.empty()) set_aside(kMayBeBetter);
  const auto is_news = [&](const MachineOf& pick) {
    return std::ranges::count(older->manifest.machines, pick.report(), &Machine::report) == 0;
  };
  if (std::ranges::any_of(plan.merged, is_news)) writer.merge(package, plan.merged);
  return updated;
}

fs::path save_under_free_name(const PackageFolder& package, const fs::path& target) {
  while (true) {
    fs::path folder = free_name(target);
    const TargetLock lock(folder);
    if (fs::exists(lock.target())) continue;
    Writer(folder, lock, std::nullopt).copy(package);
    return folder;
  }
}

fs::path package_beside(const fs::path& target, const std::string& word) {
  fs::path folder = target.lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  if (folder.extension() == kPackageEnding) folder.replace_extension();
  return folder += strf(".{}{}", word, kPackageEnding);
}

}  // namespace burnish
