#pragma once

#include <map>
#include <set>

#include "burnish/search/policy/policy.h"
#include "burnish/search/reducer.h"

namespace burnish {

// Carries out what the policy decides, and tells it the facts. It makes no choice of its own.
class Driver {
 public:
  explicit Driver(Trials& trials) : trials_(trials) {}

  // A candidate that has been timed. The winner must be among them.
  void enter(const Version& version);
  // The base as it is, in each runtime that does not have it yet. Where it is wrong, the
  // `fallback` is tried.
  void offer_lossless(const Base& base, const Base& fallback);
  // Each promising arithmetic on it, in each runtime, and later the changes of structure.
  void offer_lossy(const Base& base);
  // Until nothing promising is left, or the time is up.
  void run();

  // Lossy candidates must pass this before the gate.
  std::function<bool(Id)> also_requires;

 private:
  struct Attempt {
    std::vector<Recipe> recipes;  // several are timed in one race
    std::string runtime;
    std::string precision;
    std::optional<Base> fallback;
    bool tried = false;
  };
  struct Entry {
    Version version;
    std::optional<Appraisal> appraisal;
    double structure_margin = 0;
    std::vector<Ingredient> layouts;  // that it could take
    std::set<std::pair<Action, size_t>> done;
    std::shared_ptr<const std::vector<Knob>> layer_knobs;
  };

  Facts facts();
  Kind kind_of(const Recipe& recipe, const Candidate& like) const;
  void add_proposals(const Entry& entry, std::vector<Proposal>& proposals) const;

  void take(const Step& step, double seconds);
  void try_attempt(Attempt& attempt);
  bool screen(const Version& version);
  void try_twin(const Entry& entry, Version twin);
  bool try_safer(Entry& entry, Ingredient arithmetic);
  void spare_layers(Entry& entry, double seconds);
  void admit_reduced(std::optional<Reducer::Reduced> reduced);
  void take_appraisal(Entry& entry);
  void gate(Entry& entry, Action action);
  void close(const Decision& last);

  Trials& trials_;
  Policy policy_;
  std::vector<Attempt> attempts_;
  std::map<Id, Entry> entries_;
  std::optional<Base> lossy_base_;
  bool looked_for_reductions_ = false;
  std::optional<Reducer> reducer_;
};

}  // namespace burnish
