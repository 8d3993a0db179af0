// The F1 of whole entities, as CoNLL counts it: a word has the tag of its first token.
//
// A sample's target has "words", the places of those tokens, and perhaps a tag for each word as
// "labels". Arrays have no such target, and their labels are negative at all other tokens.

#include <tuple>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/samples.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {
namespace {

// "B-PER" begins a person, "I-" is inside, "E-" or "L-" ends one, and "S-" or "U-" is all of it.
struct Tag {
  std::string type;  // empty outside entities
  bool begins = false;
  bool ends = false;
};

Tag parse_tag(const std::string& name) {
  if (name == "O") return {};
  const std::string_view prefixes = "BIELSU";
  if (name.size() < 3 || (name[1] != '-' && name[1] != '_') ||
      prefixes.find(name[0]) == std::string_view::npos)
    return {name};
  const bool is_single = name[0] == 'S' || name[0] == 'U';
  return {name.substr(2), is_single || name[0] == 'B',
          is_single || name[0] == 'E' || name[0] == 'L'};
}

// By the first word, the one after the last, and the type: the chance that it is right.
using Entities = std::map<std::tuple<size_t, size_t, std::string>, double>;

Count entity_count(const Entities& found, const Entities& wanted, size_t wanted_count) {
  Count count{0, static_cast<double>(found.size() + wanted_count)};
  for (const auto& [entity, chance] : found) {
    if (wanted.contains(entity)) count.hits += 2 * wanted.at(entity);
  }
  return count;
}

class EntitiesMeter final : public CountingMeter {
 public:
  explicit EntitiesMeter(const TaskFacts& facts) {
    for (const std::string& name : facts.classes) tags_.push_back(parse_tag(name));
  }

  void add(const Answered& sample) override {
    const auto got = rows_of_logits(sample.outputs[0], "entity-f1");
    const auto want = rows_of_logits(sample.expected[0], "entity-f1");
    if (std::ssize(tags_) != sample.expected[0].shape()[2]) {
      throw InputError(
          strf("'entity-f1' needs the names of the model's {} tags, and has {}.\nGive them as "
               "id2label in a config.json beside the model.",
               sample.expected[0].shape()[2], tags_.size()));
    }
    std::vector<size_t> source;
    std::vector<size_t> candidate;
    std::vector<std::vector<double>> chances;
    const auto [words, labels] = words_and_labels(sample.target);
    for (const size_t at : words) {
      source.push_back(best_of(want.at(at)));
      candidate.push_back(best_of(got.at(at)));
      chances.push_back(softmax(want[at], 1));
    }
    const Entities before = entities_of(source);
    const Entities after = entities_of(candidate);
    const auto against = [&](const Entities& wanted, size_t wanted_count) {
      return Counts{{entity_count(before, wanted, wanted_count)},
                    {entity_count(after, wanted, wanted_count)}};
    };
    Entities likely = entities_of(source, &chances);
    likely.merge(entities_of(candidate, &chances));
    count(Truth::source_scores, against(likely, before.size()));
    count(Truth::source_answers, against(before, before.size()));
    if (!labels.empty()) {
      const Entities wanted = entities_of(labels);
      count(Truth::labels, against(wanted, wanted.size()));
    }
    count_kept("entities", entity_count(after, before, 0).hits / 2,
               static_cast<double>(before.size()));
  }

 private:
  std::pair<std::vector<size_t>, std::vector<size_t>> words_and_labels(
      const TensorMap& target) const {
    if (!target.contains("words") && !target.contains(kLabels)) {
      throw InputError(
          "'entity-f1' needs to know where words begin.\nGive the samples as text or CoNLL, or "
          "with labels that are negative at all but each word's first token.");
    }
    std::vector<size_t> words;
    std::vector<size_t> labels;
    const auto given = target.contains(kLabels) ? target.at(kLabels).to_ints() : Shape();
    for (size_t at = 0; at < given.size(); ++at) {
      if (given[at] >= std::ssize(tags_)) {
        throw InputError(strf("a label is {}, and the model has {} tags.\nNumber them from 0.",
                              given[at], tags_.size()));
      }
      if (given[at] < 0) continue;
      words.push_back(at);
      labels.push_back(static_cast<size_t>(given[at]));
    }
    if (!target.contains("words")) return {words, labels};
    const std::vector<int64_t> places = target.at("words").to_ints();
    return {{places.begin(), places.end()}, labels};
  }

  bool continues(size_t before, size_t tag) const {
    return tags_[tag].type == tags_[before].type && !tags_[tag].begins && !tags_[before].ends;
  }

  // Without `chances` of each word's tags, every entity is sure.
  Entities entities_of(const std::vector<size_t>& tags,
                       const std::vector<std::vector<double>>* chances = nullptr) const {
    Entities entities;
    for (size_t first = 0, end = 1; first < tags.size(); first = end++) {
      while (end < tags.size() && continues(tags[end - 1], tags[end])) ++end;
      if (tags_[tags[first]].type.empty()) continue;
      double chance = 1;
      for (size_t at = first; chances && at < end; ++at) chance *= (*chances)[at][tags[at]];
      double stops = 1;
      for (size_t tag = 0; chances && end < tags.size() && tag < tags_.size(); ++tag)
        stops -= continues(tags[end - 1], tag) ? (*chances)[end][tag] : 0;
      entities[{first, end, tags_[tags[first]].type}] = chance * stops;
    }
    return entities;
  }

  std::vector<Tag> tags_;
};

}  // namespace

std::unique_ptr<TaskMeter> entities_meter(const MeterContext& context) {
  return std::make_unique<EntitiesMeter>(context.facts);
}

}  // namespace burnish
