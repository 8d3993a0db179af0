#include "burnish/formats/onnx/external.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/sniff.h"

namespace burnish::onnx {
namespace {

constexpr uint64_t kPageSize = 4096;

bool is_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Empty if the path leads nowhere.
fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path.empty() ? "." : path, ignored);
}

// In the Hugging Face cache, each file of a model is a link into CACHE/REPOSITORY/blobs, and a
// large one is linked on from there into a subfolder of CACHE/blobs.
std::vector<fs::path> permitted_folders(const fs::path& model) {
  std::vector<fs::path> folders = {resolved(model.parent_path())};
  std::error_code not_a_link;
  const fs::path link = fs::read_symlink(model, not_a_link);
  if (not_a_link) return folders;
  const fs::path store = resolved((model.parent_path() / link).parent_path());
  folders.push_back(store);
  folders.push_back(resolved(model).parent_path());
  if (store.filename() == "blobs") {
    folders.push_back(resolved(store.parent_path().parent_path() / "blobs"));
  }
  return folders;
}

[[noreturn]] void refuse_escape(const std::string& name, const std::string& location) {
  throw InputError(
      strf("tensor '{}' is stored in '{}', which leads out of the model's folder.\nPut the weights "
           "file itself beside the model, and refer to it by a relative path.",
           name, location));
}

}  // namespace

std::shared_ptr<const MappedFile> DataFiles::map(const std::string& name,
                                                 const std::string& location) {
  if (model_.empty() || location.empty() || location.find('\0') != std::string::npos) {
    throw InputError(
        strf("tensor '{}' is external, but names no file.\nExport the model again.", name));
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") refuse_escape(name, location);
  auto& file = mapped_[relative];
  if (file) return file;

  const fs::path path = model_.parent_path() / relative;
  const fs::path target = resolved(path);
  if (target.empty()) {
    throw InputError(strf(
        "tensor '{}' is stored in '{}', which is missing.\nCopy or download that file into the "
        "model's folder.",
        name, location));
  }
  if (std::ranges::none_of(permitted_folders(model_),
                           [&](const fs::path& folder) { return is_within(target, folder); })) {
    refuse_escape(name, location);
  }
  file = std::make_shared<const MappedFile>(path);
  // An empty file is reported with the size that it should have.
  if (!file->bytes().empty()) {
    refuse_failed_download(sniff(file->bytes()), strf("the weights file '{}'", location));
  }
  paths_.push_back(path);
  return file;
}

Tensor DataFiles::view(const std::string& name, DType dtype, Shape shape,
                       const ExternalData& data) {
  const uint64_t size = byte_count(dtype, shape);
  const auto file = map(name, data.location);
  const std::string_view bytes = file->bytes();
  if (data.offset > bytes.size() || size > bytes.size() - data.offset) {
    throw InputError(strf(
        "tensor '{}' needs {} bytes at offset {}, but '{}' has only {} bytes.\nCopy or download "
        "that file again.",
        name, size, data.offset, data.location, bytes.size()));
  }
  return Tensor::view(dtype, std::move(shape), bytes.data() + data.offset, file);
}

uint64_t append_aligned(File& file, std::string_view bytes) {
  const uint64_t end = file.size();
  const uint64_t padding = (kPageSize - end % kPageSize) % kPageSize;
  file.append(std::string(padding, '\0'));
  file.append(bytes);
  return end + padding;
}

}  // namespace burnish::onnx
