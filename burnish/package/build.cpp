#include "burnish/package/build.h"

#include <algorithm>
#include <cctype>

#include "burnish/base/error.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/runtime/text_sessions.h"
#include "burnish/workloads/speech.h"

namespace burnish {
namespace {

// Puts files into a package under their hashes, so equal files are stored once.
class Store {
 public:
  Store(fs::path folder, Manifest& manifest) : folder_(std::move(folder)), manifest_(manifest) {
    fs::create_directories(folder_ / kFilesName);
  }

  std::string add_copy(const fs::path& file, const std::string& extension) {
    return adopt(pending(), copy_and_hash(file, pending()), extension);
  }

  // A model names its data file, so it is written once to learn that file's hash and once more
  // with that name.
  std::vector<std::string> add_model(const fs::path& path, uint64_t inline_limit) {
    std::vector<fs::path> files;
    const Model model = read_onnx(path, &files);
    if (files.size() == 1) return {add_copy(path, ".onnx")};

    OnnxWriteOptions options{.inline_limit = inline_limit};
    files = write_onnx(model, pending(), options);
    if (files.size() == 1) return {adopt(files[0], hash_file(files[0]), ".onnx")};

    const std::string hash = hash_file(files[1]);
    fs::remove(files[1]);
    options.data_name = hash + ".data";
    files = write_onnx(model, pending(), options);
    if (hash_file(files[1]) != hash)
      throw InternalError("a model's weights were written two ways.");
    return {adopt(files[0], hash_file(files[0]), ".onnx"), adopt(files[1], hash, ".data")};
  }

  void add_text(std::string_view name, const std::string& text) {
    write_file(folder_ / name, text);
    manifest_.files[std::string(name)] = {hash_bytes(text), text.size()};
  }

 private:
  fs::path pending() const { return folder_ / "pending"; }

  std::string adopt(const fs::path& file, const std::string& hash, const std::string& extension) {
    std::string path = strf("{}/{}{}", kFilesName, hash, extension);
    manifest_.files[path] = {hash, fs::file_size(file)};
    fs::rename(file, folder_ / path);
    return path;
  }

  fs::path folder_;
  Manifest& manifest_;
};

// Some libraries tell a file's kind by its extension.
std::string plain_extension(const std::string& name) {
  const std::string extension = fs::path(name).extension().string();
  const bool plain = extension.size() > 1 && extension.size() <= 16 &&
                     std::all_of(extension.begin() + 1, extension.end(),
                                 [](unsigned char letter) { return std::isalnum(letter) != 0; });
  return plain ? extension : "";
}

Component component_of(const Result& result, const BuildOptions& options, Store& store) {
  if (result.shipped.empty() ||
      !(result.inexact_export || result.candidates.at(result.shipped.back().candidate).lossless)) {
    throw InternalError("a package must end with a lossless variant.");
  }
  Component component{
      .name = "model", .inputs = result.inputs, .outputs = result.outputs, .call = options.call};
  for (const auto& [name, file] : options.side_files) {
    component.side_files[name] = store.add_copy(file, plain_extension(name));
  }
  std::map<fs::path, std::vector<std::string>> stored;
  for (const Shipped& shipped : result.shipped) {
    const Candidate& candidate = result.candidates.at(shipped.candidate);
    auto& files = stored[candidate.files.at(0)];
    if (files.empty()) files = store.add_model(candidate.files[0], options.inline_limit);
    const auto version = result.runtime_versions.find(candidate.runtime);
    component.variants.push_back(
        {.name = candidate.name,
         .files = files,
         .runtime = candidate.runtime,
         .runtime_version = version == result.runtime_versions.end() ? "" : version->second,
         .settings = candidate.settings,
         .accepts = shipped.accepts,
         .lossless = candidate.lossless,
         .hardware = result.hardware});
    if (!candidate.encoder.empty())
      component.variants.back().encoder =
          store.add_model(candidate.encoder[0], options.inline_limit);
  }
  return component;
}

// The timed shapes, with any size that the variant fixes or limits.
std::map<std::string, Shape> probe_shapes(const Result& result, const Variant& variant) {
  std::map<std::string, Shape> shapes = result.typical_shapes;
  for (const ValueInfo& input : variant.accepts) {
    if (!input.shape) continue;
    Shape& shape = shapes[input.name];
    shape.resize(input.shape->size(), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const Dim& dim = (*input.shape)[axis]; dim.is_fixed()) shape[axis] = dim.size;
    }
  }
  for (const auto& [name, range] : variant.settings.shape_ranges) {
    Shape& shape = shapes[name];
    for (size_t axis = 0; axis < std::min(shape.size(), range.least.size()); ++axis)
      shape[axis] = std::min(std::max(shape[axis], range.least[axis]), range.most.at(axis));
  }
  return shapes;
}

// Nothing, if the model refuses synthetic input or has no finite answer to it.
std::optional<Probe> record_probe(const Result& result, const Variant& variant,
                                  const fs::path& folder, const BuildOptions& options) {
  Probe probe{.seed = result.seed, .shapes = probe_shapes(result, variant)};
  try {
    const TensorMap inputs = probe_inputs(probe, result.inputs);
    const auto runtime = options.runtime(variant.runtime);
    const auto session = open_stored(*runtime, folder, variant, result.new_tokens > 0);
    probe.outputs = probe_outputs(probe.seed, session->run(inputs));
  } catch (const InternalError&) {
    throw;
  } catch (const Error& failure) {
    excuse(failure);
    return std::nullopt;
  }
  if (probe.outputs.empty() || (!variant.lossless && !shows_rounding(probe))) return std::nullopt;
  return probe;
}

PackageFolder write_package(Result& result, const fs::path& folder, const BuildOptions& options) {
  Manifest manifest;
  if (result.new_tokens > 0) manifest.features.emplace_back(kGeneration);
  if (result.new_tokens > 0 && result.inputs.front().name == kFeatures)
    manifest.features.emplace_back(kSpeech);
  if (result.inexact_export) manifest.features.emplace_back(kInexact);
  Store store(folder, manifest);
  auto& variants = manifest.components.emplace_back(component_of(result, options, store)).variants;
  for (size_t i = 0; i + 1 < variants.size(); ++i) {
    Variant& variant = variants[i];
    variant.probe = record_probe(result, variant, folder, options);
    if (variant.probe) continue;
    result.notes.push_back(strf(
        "'{}' on {} gives no answer to synthetic input that shows its rounding, so it cannot "
        "be checked on other hardware or runtime versions, and the package will not use it there.",
        variant.name, variant.runtime));
  }

  const Report report = search_report(result);
  for (size_t i = 0; i < variants.size(); ++i)
    variants[i].evidence = report.json.at("candidates").at(result.shipped[i].candidate);
  manifest.machines = {{result.machine, std::string(kReportName), report}};
  store.add_text(kReportName, report_html(report, variants.front().files.front()));
  return write_manifest(manifest, folder);
}

}  // namespace

std::unique_ptr<Session> open_stored(Runtime& runtime, const fs::path& folder,
                                     const Variant& variant, bool generates) {
  const fs::path model = folder / variant.files.front();
  if (!generates) return runtime.prepare(model, variant.settings);
  const fs::path encoder = variant.encoder.empty() ? "" : folder / variant.encoder.front();
  return next_token_session(runtime.open_text(model, encoder, variant.settings));
}

PackageFolder build_package(Result result, const fs::path& folder, const BuildOptions& options) {
  try {
    return write_package(result, folder, options);
  } catch (const fs::filesystem_error& error) {
    throw RuntimeFailure(
        strf("cannot write {}: {}.\nCheck the folder's permissions and free space.",
             folder.string(), error.code().message()));
  }
}

}  // namespace burnish
