// The mark is a last entry of the model's metadata. Its value is a hash of all bytes before it.

#include "burnish/formats/onnx/replace.h"

#include <algorithm>
#include <fstream>

#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/fields.h"
#include "burnish/formats/wire.h"

namespace burnish {
namespace {

std::string origin_mark(const std::string& origin, std::string_view content) {
  wire::Writer entry;
  entry.bytes(onnx::EntryField::key, "burnish.origin." + origin);
  entry.bytes(onnx::EntryField::value, hash_bytes(content));
  wire::Writer field;
  field.message(onnx::ModelField::metadata, entry);
  return field.str();
}

void append_mark(const fs::path& file, const std::string& origin) {
  const std::string mark = origin_mark(origin, MappedFile(file).bytes());
  if (!(std::ofstream(file, std::ios::binary | std::ios::app) << mark << std::flush))
    fail_to_write(file);
}

// None if it is no readable model.
std::vector<fs::path> data_files_of(const fs::path& model) {
  std::vector<fs::path> files;
  try {
    read_onnx(model, &files);
  } catch (const Error&) {
    return {};
  }
  return {files.begin() + 1, files.end()};
}

bool has_other_user(const fs::path& data, const fs::path& model) {
  std::error_code ignored;
  const auto is_it = [&](const fs::path& file) { return fs::equivalent(file, data, ignored); };
  for (const auto& entry : fs::directory_iterator(model.parent_path(), ignored)) {
    if (entry.path().extension() != ".onnx" || resolve_target(entry.path()) == model) continue;
    if (std::ranges::any_of(data_files_of(entry.path()), is_it)) return true;
  }
  return false;
}

fs::path data_file_for(const fs::path& model) {
  for (const fs::path& own : data_files_of(model)) {
    fs::path data = model.parent_path() / own.filename();
    const bool is_named_so = own.filename().string().starts_with(model.filename().string());
    if (std::error_code ignored;
        is_named_so && fs::equivalent(own, data, ignored) && !has_other_user(data, model))
      return data;
  }
  return free_name(fs::path(model) += ".data");
}

}  // namespace

bool has_origin(const fs::path& file, const std::string& origin) {
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return false;
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  const size_t size = origin_mark(origin, "").size();
  return bytes.size() > size &&
         bytes.ends_with(origin_mark(origin, bytes.substr(0, bytes.size() - size)));
}

void require_origin(const fs::path& file, const std::string& origin) {
  if (!is_taken(file) || has_origin(file, origin)) return;
  throw NameTaken(
      strf("{0} exists, and is not an earlier result for this model.\nName another file with -o, "
           "or give -o {0} to replace it.",
           file.string()));
}

std::vector<fs::path> replace_onnx(const Model& model, const fs::path& file,
                                   const std::string& origin, uint64_t inline_limit) {
  check_file_target(file);
  const TargetLock lock(file);
  const fs::path& target = lock.target();
  std::vector<fs::path> saved = {target};
  write_file_atomically(target, [&](const fs::path& temporary) {
    const fs::path data = data_file_for(target);
    const auto written = write_onnx(model, temporary, {inline_limit, data.filename().string()});
    if (!origin.empty()) append_mark(temporary, origin);
    for (const fs::path& own : written) File::open(own).sync();
    if (!origin.empty()) require_origin(file, origin);
    if (written.size() < 2) return;
    if (data_file_for(target) != data) {
      throw NameTaken(strf("{} appeared during the save.\nSave the model again.", data.string()));
    }
    // A crash must not leave the old graph with the new weights.
    if (is_taken(data)) fs::remove(target);
    fs::rename(written[1], data);
    saved.push_back(data);
  });
  return saved;
}

}  // namespace burnish
