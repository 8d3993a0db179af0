#include <optional>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/encode.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

// The model may be mapped from the very file that it replaces. Truncating that file would take
// the weights away, so the new one gets its name only when it is complete.
class Replacement {
 public:
  explicit Replacement(fs::path target)
      : target_(std::move(target)), file_(File::create(target_.string() + ".partial")) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    std::error_code ignored;
    fs::remove(file_.path(), ignored);
  }

  File& file() { return file_; }

  fs::path commit() {
    std::error_code error;
    fs::rename(file_.path(), target_, error);
    if (error) fail_to_write(target_, error.message());
    return target_;
  }

 private:
  fs::path target_;
  File file_;
};

}  // namespace

std::string onnx_bytes(const Model& model) { return onnx::encode_model(model, {}).str(); }

std::vector<fs::path> write_onnx(const Model& model, const fs::path& path,
                                 const OnnxWriteOptions& options) {
  const std::string data_name =
      options.data_name.empty() ? path.filename().string() + ".data" : options.data_name;
  if (data_name != fs::path(data_name).filename() || data_name == path.filename()) {
    throw InputError(
        strf("'{}' cannot hold the weights of {}.\nGive a file name of its own, without a folder.",
             data_name, path.string()));
  }

  Replacement main(path);
  std::optional<Replacement> data;
  onnx::Store store;
  if (weight_bytes(model.graph) > options.inline_limit || !onnx::fits_inline(model)) {
    store = [&](std::string_view bytes) {
      if (!data) data.emplace(path.parent_path() / data_name);
      return onnx::ExternalData{data_name, onnx::append_aligned(data->file(), bytes)};
    };
  }
  onnx::encode_model(model, store).write_to(main.file());

  std::vector<fs::path> files = {path};
  if (data) files.push_back(data->commit());
  main.commit();
  return files;
}

}  // namespace burnish
