#include "burnish/api/model_files.h"

#include <algorithm>
#include <utility>

#include "burnish/runtime/json.h"

namespace burnish {
namespace {

using SideGroup = std::vector<std::string>;

constexpr const char* kTokenizerFile = "tokenizer.json";
constexpr const char* kTokenizerConfig = "tokenizer_config.json";

// The files of a group belong together, so they all come from one folder. The first is the
// tokenizer. burnish/_hub/side_files.py is the twin.
const std::vector<SideGroup>& side_groups() {
  static const std::vector<SideGroup> kGroups = {
      {kTokenizerFile, kTokenizerConfig, "special_tokens_map.json", "added_tokens.json",
       "chat_template.jinja", "vocab.txt", "vocab.json", "merges.txt", "tokenizer.model",
       "spiece.model", "sentencepiece.bpe.model", "spm.model"},
      {"config.json"},
      {"preprocessor_config.json", "processor_config.json"},
      {"sentence_bert_config.json"},
      {"config_sentence_transformers.json"},
  };
  return kGroups;
}

SideFiles group_in(const fs::path& folder, const SideGroup& group) {
  SideFiles files;
  for (const std::string& name : group) {
    if (std::error_code ignored; fs::is_regular_file(folder / name, ignored))
      files[name] = folder / name;
  }
  return files;
}

// Empty for a file that is absent or holds no object. The readers report a damaged one.
Json side_json(const SideFiles& files, const std::string& name,
               const Json::parser_callback_t& keeps = nullptr) {
  if (!files.contains(name)) return Json::object();
  Json json = Json::parse(read_file(files.at(name)), keeps, false);
  return json.is_object() ? json : Json::object();
}

// Null if there is none. The rest is skipped, since adding a key to an object searches all the
// others, and a vocabulary has too many for that.
Json side_value(const SideFiles& files, const std::string& name, const std::string& key) {
  return side_json(files, name, [&](int depth, Json::parse_event_t event, const Json& parsed) {
    return depth != 1 || event != Json::parse_event_t::key || parsed == key;
  })[key];
}

// Names such as config.json and vocab.txt are common, and alone they may be another program's.
bool tells_preprocessing(const SideFiles& files) {
  for (const char* name :
       {kTokenizerFile, kTokenizerConfig, "preprocessor_config.json", "processor_config.json"}) {
    if (files.contains(name)) return true;
  }
  return !side_value(files, "config.json", "pretrained_cfg").is_null() ||
         !side_value(files, "config.json", "crop_pct").is_null();
}

bool erase_paths(Json& settings) {
  bool erased = false;
  for (auto item = settings.begin(); item != settings.end();) {
    const std::string& key = item.key();
    const bool is_path = key.ends_with("name_or_path") || key.ends_with("_file") || key == "file" ||
                         key == "cache_dir" || key == "output_dir";
    if (is_path && item->is_string()) {
      item = settings.erase(item);
      erased = true;
      continue;
    }
    // The keys of label2id are the user's classes, but their values are numbers.
    if (item->is_object()) erased |= erase_paths(*item);
    ++item;
  }
  return erased;
}

// BERT's classes build the normalizer from the config alone, and lower the case by default.
bool state_normalizer(Json& config, const SideFiles& files) {
  if (config.contains("do_lower_case") || !files.contains("config.json")) return false;
  const Json normalizer = side_value(files, kTokenizerFile, "normalizer");
  const auto holds = [&](const char* key, const Json& value) {
    return normalizer.contains(key) && normalizer.at(key) == value;
  };
  if (!holds("type", "BertNormalizer") || !holds("lowercase", false)) return false;
  config["do_lower_case"] = false;
  return true;
}

}  // namespace

// Hub exports keep the model in onnx/ and the tokenizer above it.
SideFiles side_files_near(const fs::path& model) {
  const fs::path folder = fs::absolute(model).lexically_normal().parent_path();
  SideFiles files;
  for (const SideGroup& group : side_groups()) {
    SideFiles own = group_in(folder, group);
    if (own.empty() && folder.filename() == "onnx") own = group_in(folder.parent_path(), group);
    files.merge(own);
  }
  return tells_preprocessing(files) ? files : SideFiles();
}

SideFiles with_tokenizer(SideFiles files, const fs::path& tokenizer) {
  const SideGroup& group = side_groups().front();
  for (const std::string& name : group) files.erase(name);
  SideFiles own = group_in(tokenizer.parent_path(), group);
  if (own.contains(kTokenizerConfig)) files.merge(own);
  files[kTokenizerFile] = tokenizer;
  return files;
}

TaskFacts task_facts_in(const SideFiles& files) {
  TaskFacts facts;
  Json names = side_value(files, "config.json", "id2label");
  while (names.is_object() && names[std::to_string(facts.classes.size())].is_string())
    facts.classes.push_back(names[std::to_string(facts.classes.size())]);
  facts.ranks_by_dot =
      side_value(files, "config_sentence_transformers.json", "similarity_fn_name") == "dot";
  const Json blank = side_value(files, "config.json", "pad_token_id");
  if (!blank.is_number_integer() || files.contains(kTokenizerFile)) return facts;
  facts.blank = blank.get<int64_t>();
  const Json space = side_value(files, kTokenizerConfig, "word_delimiter_token");
  const Json token =
      side_value(files, "vocab.json", space.is_string() ? space.get<std::string>() : "|");
  if (token.is_number_integer()) facts.space = token.get<int64_t>();
  return facts;
}

SideFiles portable(SideFiles files, ScratchFolder& scratch) {
  for (const std::string name : {"config.json", kTokenizerConfig, "preprocessor_config.json",
                                 "processor_config.json", "sentence_bert_config.json"}) {
    Json settings = side_json(files, name);
    bool changed = erase_paths(settings);
    const bool is_readable = !settings.empty() || changed || !files.contains(name);
    if (name == kTokenizerConfig && is_readable) changed |= state_normalizer(settings, files);
    if (changed) write_file(files[name] = scratch.new_path(".json"), settings.dump(2));
  }
  return files;
}

}  // namespace burnish
