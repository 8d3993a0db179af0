#include "burnish/package/manifest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/base/version.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "burnish/runtime/json.h"

namespace burnish {
namespace {

// What `requires` may name. Format 1 as it was first written needs nothing.
constexpr std::array kKnownFeatures = {kGeneration, kInexact};

constexpr int kDeepestNesting = 64;
constexpr int64_t kLargestProbe = int64_t{1} << 30;  // elements of one input
constexpr std::string_view kChecksumKey = "\"checksum\": \"";

Json probe_json(const Probe& probe) {
  Json outputs = Json::array();
  for (const ProbeOutput& output : probe.outputs) {
    outputs.push_back({{"name", output.name},
                       {"shape", output.shape},
                       {"tolerance", output.tolerance},
                       {"values", output.values}});
  }
  return {{"seed", probe.seed}, {"shapes", probe.shapes}, {"outputs", outputs}};
}

Json variant_json(const Variant& variant) {
  Json json = {{"name", variant.name},
               {"requires", variant.features},
               {"files", variant.files},
               {"runtime", variant.runtime},
               {"runtime_version", variant.runtime_version},
               {"settings", variant.settings},
               {"accepts", variant.accepts},
               {"lossless", variant.lossless},
               {"hardware", variant.hardware},
               {"evidence", Json::parse(variant.evidence)},
               {"probe", variant.probe ? probe_json(*variant.probe) : Json()}};
  if (!variant.encoder.empty()) json["encoder"] = variant.encoder;
  if (variant.machine > 0) json["machine"] = variant.machine;
  return json;
}

Json component_json(const Component& component) {
  Json variants = Json::array();
  for (const Variant& variant : component.variants) variants.push_back(variant_json(variant));
  return {{"name", component.name},
          {"inputs", component.inputs},
          {"outputs", component.outputs},
          {"call", Json::parse(component.call)},
          {"side_files", component.side_files},
          {"variants", variants}};
}

void require(bool condition, const std::string& fault) {
  if (!condition) throw InputError(fault);
}

Probe read_probe(const Json& json) {
  Probe probe;
  json.at("seed").get_to(probe.seed);
  json.at("shapes").get_to(probe.shapes);
  for (const auto& [name, shape] : probe.shapes) {
    require(element_count(shape) <= kLargestProbe, strf("the probe of '{}' is too large", name));
  }
  for (const Json& item : json.at("outputs")) {
    ProbeOutput& output = probe.outputs.emplace_back();
    item.at("name").get_to(output.name);
    item.at("shape").get_to(output.shape);
    item.at("tolerance").get_to(output.tolerance);
    for (const Json& value : item.at("values")) {
      output.values.push_back(value.is_null() ? NAN : value.get<double>());
    }
  }
  return probe;
}

Variant read_variant(const Json& json) {
  Variant variant;
  json.at("name").get_to(variant.name);
  json.at("requires").get_to(variant.features);
  json.at("files").get_to(variant.files);
  json.at("runtime").get_to(variant.runtime);
  json.at("lossless").get_to(variant.lossless);
  variant.machine = json.value("machine", size_t{0});
  require(!variant.files.empty(), strf("the variant '{}' has no file", variant.name));
  // A feature may change the form of the other keys.
  if (!unknown_features(variant.features).empty()) return variant;

  json.at("runtime_version").get_to(variant.runtime_version);
  json.at("settings").get_to(variant.settings);
  json.at("accepts").get_to(variant.accepts);
  if (json.contains("encoder")) json.at("encoder").get_to(variant.encoder);
  json.at("hardware").get_to(variant.hardware);
  variant.evidence = json_text(json.at("evidence"));
  if (!json.at("probe").is_null()) variant.probe = read_probe(json.at("probe"));
  require(variant.settings.threads > 0, strf("the variant '{}' has no threads", variant.name));
  require(variant.settings.streams > 0 && variant.settings.streams <= variant.settings.threads &&
              variant.settings.batch >= 0,
          strf("the variant '{}' has {} streams on {} threads, at batch {}", variant.name,
               variant.settings.streams, variant.settings.threads, variant.settings.batch));
  return variant;
}

Component read_component(const Json& json) {
  Component component;
  json.at("name").get_to(component.name);
  json.at("inputs").get_to(component.inputs);
  json.at("outputs").get_to(component.outputs);
  component.call = json_text(json.at("call"));
  json.at("side_files").get_to(component.side_files);
  for (const Json& item : json.at("variants")) component.variants.push_back(read_variant(item));
  return component;
}

bool stays_inside(const std::string& name) {
  const fs::path path(name);
  return name == printable(name) && path.has_filename() && path.is_relative() &&
         name != kManifestName && std::none_of(path.begin(), path.end(), [](const fs::path& part) {
           return part == ".." || part == ".";
         });
}

void check_references(const Manifest& manifest) {
  for (const auto& [path, file] : manifest.files) {
    require(stays_inside(path), strf("the path '{}' is not inside the package", path));
  }
  const auto require_listed = [&](const std::string& path) {
    require(manifest.files.contains(path), strf("the file '{}' has no hash", path));
  };
  require(!manifest.components.empty(), "it has no component");
  for (const Component& component : manifest.components) {
    for (const auto& [name, path] : component.side_files) require_listed(path);
    const auto inputs = names_of(component.inputs);
    std::vector<bool> ends_lossless(manifest.machines.size());
    for (const Variant& variant : component.variants) {
      require(variant.machine < ends_lossless.size(),
              strf("the variant '{}' has no machine", variant.name));
      ends_lossless[variant.machine] =
          variant.lossless || std::ranges::count(manifest.features, kInexact) > 0;
    }
    require(std::ranges::count(ends_lossless, false) == 0,
            strf("the component '{}' does not end with a lossless variant", component.name));
    for (const Variant& variant : component.variants) {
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
  const Json json = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestNesting) throw InputError("it is nested too deeply");
    return true;
  });
  check_version(json, folder);
  require(sealed(std::string(text)) == text, "it does not match its checksum");

  Manifest manifest;
  json.at("requires").get_to(manifest.features);
  for (const Json& item : json.at("components")) {
    manifest.components.push_back(read_component(item));
  }
  for (const auto& item : json.at("files").items()) {
    manifest.files[item.key()] = {item.value().at("xxh128").get<std::string>(),
                                  item.value().at("bytes").get<uint64_t>()};
  }
  manifest.report = json_text(json.at("report"));
  for (const Json& item : json.value("machines", Json::array())) {
    const bool is_first = manifest.machines.empty();
    manifest.machines.push_back({item.at("name"), item.at("page"),
                                 is_first ? manifest.report : json_text(item.at("report"))});
    require(manifest.files.contains(manifest.machines.back().page), "a machine's page has no hash");
  }
  if (manifest.machines.empty())
    manifest.machines.push_back({"", std::string(kReportName), manifest.report});
  check_references(manifest);
  return manifest;
}

[[noreturn]] void fail_as_damaged(const fs::path& folder, std::string fault) {
  if (fault.ends_with('.')) fault.pop_back();
  throw InputError(strf("{} is damaged: {}.\nCopy the package again, or optimize the model again.",
                        (folder / kManifestName).string(), printable(fault)));
}

}  // namespace

std::string sealed(std::string text) {
  const size_t key = text.find(kChecksumKey);
  if (key == std::string::npos) return "";
  const size_t start = key + kChecksumKey.size();
  text.replace(start, kHashDigits, kHashDigits, '0');
  return text.replace(start, kHashDigits, hash_bytes(text));
}

std::string manifest_text(const Manifest& manifest) {
  Json components = Json::array();
  for (const Component& component : manifest.components) {
    components.push_back(component_json(component));
  }
  Json files = Json::object();
  for (const auto& [path, file] : manifest.files) {
    files[path] = {{"xxh128", file.hash}, {"bytes", file.bytes}};
  }
  Json json = {{"kind", kPackageKind},
               {"format", kPackageFormat},
               {"requires", manifest.features},
               {"checksum", std::string(kHashDigits, '0')},
               {"burnish", kVersion},
               {"components", components},
               {"files", files},
               {"report", Json::parse(manifest.report)}};
  for (const Machine& machine : manifest.machines) {
    Json item = {{"name", machine.name}, {"page", machine.page}};
    if (json.contains("machines")) item["report"] = Json::parse(machine.report);
    json["machines"].push_back(item);
  }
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
