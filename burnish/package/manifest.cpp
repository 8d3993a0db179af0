#include "burnish/package/manifest.h"

#include <algorithm>
#include <array>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/base/version.h"
#include "burnish/report/json.h"
#include "burnish/report/printable.h"

namespace burnish {

void list_fields(const Fields& field, ProbeOutput& output) {
  field("name", output.name);
  field("shape", output.shape);
  field("tolerance", output.tolerance);
  field("values", output.values);
}

void list_fields(const Fields& field, Probe& probe) {
  field("seed", probe.seed);
  field("shapes", probe.shapes);
  field("outputs", probe.outputs);
}

void list_fields(const Fields& field, Variant& variant) {
  field("name", variant.name);
  field("requires", variant.features);
  field("files", variant.files);
  field("runtime", variant.runtime);
  field("lossless", variant.lossless);
  if (field.has("machine", variant.machine > 0)) field("machine", variant.machine);
  // A feature may change the form of the other keys.
  if (!unknown_features(variant.features).empty()) return;

  field("runtime_version", variant.runtime_version);
  field("settings", variant.settings);
  field("accepts", variant.accepts);
  if (field.has("encoder", !variant.encoder.empty())) field("encoder", variant.encoder);
  field("hardware", variant.hardware);
  field("evidence", variant.evidence);
  if (field.reading()) field("evidence", variant.candidate);
  field.nullable("probe", variant.probe);
}

void list_fields(const Fields& field, Component& component) {
  field("name", component.name);
  field("inputs", component.inputs);
  field("outputs", component.outputs);
  field("call", component.call);
  field("side_files", component.side_files);
  field("variants", component.variants);
}

void list_fields(const Fields& field, StoredFile& file) {
  field("xxh128", file.hash);
  field("bytes", file.bytes);
}

void list_fields(const Fields& field, Machine& machine) {
  field("name", machine.name);
  field("page", machine.page);
  field("report", machine.report);
}

namespace {

// What `requires` may name.
constexpr std::array kKnownFeatures = {kGeneration, kSpeech, kInexact};

constexpr int64_t kLargestProbe = int64_t{1} << 30;  // elements of one input
constexpr std::string_view kChecksumKey = "\"checksum\": \"";

void require(bool condition, const std::string& fault) {
  if (!condition) throw InputError(fault);
}

void check_variant(const Variant& variant) {
  const Settings& settings = variant.settings;
  require(!variant.files.empty(), strf("the variant '{}' has no file", variant.name));
  require(settings.threads > 0, strf("the variant '{}' has no threads", variant.name));
  require(settings.streams > 0 && settings.streams <= settings.threads && settings.batch >= 0,
          strf("the variant '{}' has {} streams on {} threads, at batch {}", variant.name,
               settings.streams, settings.threads, settings.batch));
  if (!variant.probe) return;
  for (const auto& [name, shape] : variant.probe->shapes)
    require(element_count(shape) <= kLargestProbe, strf("the probe of '{}' is too large", name));
}

bool stays_inside(const std::string& name) {
  const fs::path path(name);
  return name == printable(name) && path.has_filename() && path.is_relative() &&
         name != kManifestName && std::none_of(path.begin(), path.end(), [](const fs::path& part) {
           return part == ".." || part == ".";
         });
}

void check_contents(const Manifest& manifest) {
  for (const auto& [path, file] : manifest.files) {
    require(stays_inside(path), strf("the path '{}' is not inside the package", path));
  }
  const auto require_listed = [&](const std::string& path) {
    require(manifest.files.contains(path), strf("the file '{}' has no hash", path));
  };
  for (const Machine& machine : manifest.machines) require_listed(machine.page);
  require(!manifest.components.empty(), "it has no component");
  for (const Component& component : manifest.components) {
    for (const auto& [name, path] : component.side_files) require_listed(path);
    const auto inputs = names_of(component.inputs);
    std::vector<bool> ends_lossless(manifest.machines.size());
    for (const Variant& variant : component.variants) {
      require(variant.machine < ends_lossless.size(),
              strf("the variant '{}' has no machine", variant.name));
      ends_lossless[variant.machine] = variant.lossless || manifest.has_feature(kInexact);
    }
    require(std::ranges::count(ends_lossless, false) == 0,
            strf("the component '{}' does not end with a lossless variant", component.name));
    for (const Variant& variant : component.variants) {
      check_variant(variant);
      std::ranges::for_each(variant.files, require_listed);
      std::ranges::for_each(variant.encoder, require_listed);
      for (const ValueInfo& input : variant.accepts) {
        require(std::ranges::count(inputs, input.name) > 0,
                strf("the variant '{}' takes the unknown input '{}'", variant.name, input.name));
      }
    }
  }
}

// It comes before all else, since a later version may change all else.
void check_version(const Json& json, const fs::path& folder) {
  const auto format = json.at("format").get<int64_t>();
  require(format >= 1, strf("there is no format {}", format));
  if (format > kPackageFormat) {
    throw Unsupported(
        strf("{} is a package of format {}, and Burnish {} reads up to format {}.\nUpgrade "
             "Burnish.",
             folder.string(), format, kVersion, kPackageFormat));
  }
  const auto unknown = unknown_features(json.at("requires").get<std::vector<std::string>>());
  if (!unknown.empty()) {
    throw Unsupported(strf("{} needs {}, which Burnish {} does not have.\nUpgrade Burnish.",
                           folder.string(), printable(quoted_list(unknown)), kVersion));
  }
}

Manifest read_manifest(std::string_view text, const fs::path& folder) {
  const Json json = parse_shallow_json(text);
  check_version(json, folder);
  require(sealed(std::string(text)) == text, "it does not match its checksum");

  Manifest manifest;
  json.at("requires").get_to(manifest.features);
  json.at("components").get_to(manifest.components);
  json.at("files").get_to(manifest.files);
  // The first machine's report stands apart, where readers that know no machines find it.
  Json machines = json.value("machines", Json::array());
  if (machines.empty()) machines.push_back({{"name", ""}, {"page", kReportName}});
  machines.at(0)["report"] = json.at("report");
  machines.get_to(manifest.machines);
  check_contents(manifest);
  return manifest;
}

[[noreturn]] void fail_as_damaged(const fs::path& folder, const std::string& fault) {
  throw InputError(strf("{} is damaged: {}.\nCopy the package again, or optimize the model again.",
                        (folder / kManifestName).string(), printable(as_clause(fault))));
}

}  // namespace

bool Manifest::has_feature(std::string_view feature) const {
  return std::ranges::count(features, feature) > 0;
}

std::string sealed(std::string text) {
  const size_t key = text.find(kChecksumKey);
  if (key == std::string::npos) return "";
  const size_t start = key + kChecksumKey.size();
  text.replace(start, kHashDigits, kHashDigits, '0');
  return text.replace(start, kHashDigits, hash_bytes(text));
}

std::string manifest_text(const Manifest& manifest) {
  Json json = {{"kind", kPackageKind},          {"format", kPackageFormat},
               {"requires", manifest.features}, {"checksum", std::string(kHashDigits, '0')},
               {"burnish", kVersion},           {"components", manifest.components},
               {"files", manifest.files},       {"report", manifest.machines.at(0).report},
               {"machines", manifest.machines}};
  json["machines"][0].erase("report");
  return sealed(json_text(json) + "\n");
}

Manifest parse_manifest(std::string_view text, const fs::path& folder) {
  try {
    return read_manifest(text, folder);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail_as_damaged(folder, std::string(message.substr(message.find("] ") + 2)));
  } catch (const InputError& error) {
    fail_as_damaged(folder, error.what());
  }
}

std::vector<std::string> unknown_features(const std::vector<std::string>& features) {
  std::vector<std::string> unknown = features;
  for (const std::string_view known : kKnownFeatures) std::erase(unknown, known);
  return unknown;
}

}  // namespace burnish
