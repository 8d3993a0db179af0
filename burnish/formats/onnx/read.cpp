#include <sys/mman.h>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/decode.h"
#include "burnish/formats/onnx/mapped.h"
#include "burnish/formats/sniff.h"
#include "burnish/formats/wire.h"

namespace burnish {
namespace {

constexpr std::string_view kExportAdvice =
    "Export the model to ONNX, for example with torch.onnx.export, and give that file.";

void refuse_other_formats(FileKind kind, const std::string& name) {
  refuse_failed_download(kind, name);
  if (kind == FileKind::unknown) return;
  throw InputError(strf("{} is {}, not an ONNX model.\n{}", name, describe(kind),
                        kind == FileKind::gzip ? "Unpack it first." : kExportAdvice));
}

// Protobuf has no signature, but exporters write the IR version first, and this is its tag.
bool starts_like_onnx(std::string_view bytes) { return bytes.starts_with('\x08'); }

}  // namespace

Model read_onnx(const fs::path& path, std::vector<fs::path>* files) {
  return map_onnx(path, files).model;
}

MappedModel map_onnx(const fs::path& path, std::vector<fs::path>* files) {
  const std::string name = path.string();
  const auto file = std::make_shared<const MappedFile>(path);
  refuse_other_formats(sniff(file->bytes()), name);

  onnx::DataFiles data_files(path);
  try {
    Model model = onnx::decode_model(file->bytes(), file, data_files);
    if (files) {
      *files = {path};
      files->insert(files->end(), data_files.paths().begin(), data_files.paths().end());
    }
    return {std::move(model), [file] {
              madvise(const_cast<char*>(file->bytes().data()), file->bytes().size(), MADV_DONTNEED);
            }};
  } catch (const wire::Malformed& error) {
    if (!starts_like_onnx(file->bytes())) {
      throw InputError(strf("{} is not an ONNX model.\n{}", name, kExportAdvice));
    }
    throw InputError(strf("{} is truncated or damaged: {}.\nCopy or download that file again.",
                          name, error.what()));
  } catch (const InputError& error) {
    throw InputError(strf("{}: {}", name, error.what()));
  } catch (const Unsupported& error) {
    throw Unsupported(strf("{}: {}", name, error.what()));
  }
}

Model parse_onnx(std::string_view bytes) {
  onnx::DataFiles none({});
  return onnx::decode_model(bytes, nullptr, none);
}

}  // namespace burnish
