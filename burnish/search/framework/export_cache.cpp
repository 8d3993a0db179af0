// A framework's exports, kept for the next run.

#include <nlohmann/json.hpp>

#include "burnish/base/error.h"
#include "burnish/search/framework/exports.h"

namespace burnish {
namespace {

// No file has this name.
constexpr const char* kContents = "/";

TensorMap packed(const Export& exported, const fs::path& folder) {
  const std::string contents = nlohmann::json({exported.model.filename(),
                                               exported.encoder.filename(), exported.unseen_shapes})
                                   .dump();
  TensorMap files = {{kContents, Tensor::copy(DType::u8, {std::ssize(contents)}, contents.data())}};
  for (const auto& entry : fs::directory_iterator(folder)) {
    const auto file = std::make_shared<MappedFile>(entry.path());
    files[entry.path().filename()] =
        Tensor::view(DType::u8, {std::ssize(file->bytes())}, file->bytes().data(), file);
  }
  return files;
}

Export unpacked(const TensorMap& files, const fs::path& folder) {
  for (const auto& [name, bytes] : files) {
    if (name != kContents) write_file(folder / fs::path(name).filename(), bytes.bytes());
  }
  const auto contents = nlohmann::json::parse(files.at(kContents).bytes());
  Export exported{folder / contents.at(0).get<std::string>()};
  if (const auto encoder = contents.at(1).get<std::string>(); !encoder.empty())
    exported.encoder = folder / encoder;
  contents.at(2).get_to(exported.unseen_shapes);
  return exported;
}

}  // namespace

std::string export_key(const Exporter& exporter) {
  return Cache::key_of({"export", exporter.name, exporter.identity ? exporter.identity() : ""});
}

Export write_export(const Job& job, const Exporter& exporter) {
  const fs::path folder = job.scratch.new_path("");
  fs::create_directory(folder);
  const std::string key = job.cache->is_on() && exporter.identity ? export_key(exporter) : "";
  if (const auto kept = key.empty() ? std::nullopt : job.cache->find(key))
    return unpacked(*kept, folder);
  Export exported;
  const double start = job.watch.elapsed();
  // The time limit leaves exports aside, whether they work or not.
  const auto set_aside = [&] { job.watch.postpone_limit(job.watch.elapsed() - start); };
  try {
    job.watch.each("Exporting to ONNX", 1, [&](size_t) { exported = exporter.write(folder); });
  } catch (const Error&) {
    set_aside();
    throw;
  }
  set_aside();
  if (!key.empty()) job.cache->store(key, packed(exported, folder));
  return exported;
}

}  // namespace burnish
