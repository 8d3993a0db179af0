#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/base/hardware.h"
#include "burnish/package/call.h"
#include "burnish/package/probe.h"
#include "burnish/report/report.h"
#include "burnish/runtime/runtime.h"

// docs/formats.md describes the format. Paths are relative to the package's folder.

namespace burnish {

inline constexpr int kPackageFormat = 1;
inline constexpr std::string_view kPackageKind = "burnish package";
inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kReportName = "report.html";
// The feature of a package whose variants are a text model's graphs.
inline constexpr std::string_view kGeneration = "generation";
// That of one whose encoder reads sound.
inline constexpr std::string_view kSpeech = "speech";
// That of a package whose every variant rounds differently from the source, beyond the tolerance.
inline constexpr std::string_view kInexact = "inexact";

struct StoredFile {
  std::string hash;
  uint64_t bytes = 0;
};

// One way to run a component.
struct Variant {
  std::string name;
  std::vector<std::string> features;  // a reader that lacks one skips this variant
  std::vector<std::string> files;     // the model, then its external data
  std::string runtime;
  std::string runtime_version;
  Settings settings;
  std::vector<ValueInfo> accepts;
  bool lossless = true;
  Hardware hardware;               // that it was verified on
  Json evidence = Json::object();  // its row of the report, as it is stored
  Candidate candidate;             // what that row says
  std::optional<Probe> probe;
  std::vector<std::string> encoder;  // of a text model, whose `files` are its step graph's
  size_t machine = 0;                // its place in the manifest's list
};

struct Component {
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  CallConvention call;
  std::map<std::string, std::string> side_files;  // by their usual names
  // For each machine in order of preference. Its last is lossless and takes every shape.
  std::vector<Variant> variants;
};

// A kind of machine that the model was optimized on.
struct Machine {
  std::string name;  // may be empty
  std::string page;  // its HTML report
  Report report;
};

struct Manifest {
  std::vector<std::string> features;        // a reader that lacks one refuses the package
  std::vector<Component> components;        // the first is the one that is called
  std::map<std::string, StoredFile> files;  // every file but the manifest, by path
  std::vector<Machine> machines;            // the newest first. One that was read has at least one

  bool has_feature(std::string_view feature) const;
};

// With its checksum, which is the hash of the text with zeros in its place. Empty if it has none.
std::string sealed(std::string text);
// The text of manifest.json, sealed with its checksum.
std::string manifest_text(const Manifest& manifest);

// Throws Unsupported if a later Burnish is needed, and InputError for damage. Every path in the
// result is a key of `files`, and has no way out of the folder. Messages name `folder`.
Manifest parse_manifest(std::string_view text, const fs::path& folder);

// Those of the features that this version does not know.
std::vector<std::string> unknown_features(const std::vector<std::string>& features);

}  // namespace burnish
