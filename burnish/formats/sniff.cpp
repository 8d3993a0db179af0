#include "burnish/formats/sniff.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeadSize = 256;

struct Signature {
  FileKind kind;
  size_t offset;
  std::string_view bytes;
};

constexpr auto kSignatures = std::to_array<Signature>({
    // The top half of the header's length, then the header. The low half can look like anything.
    {FileKind::safetensors, 4, "\0\0\0\0{"sv},
    {FileKind::lfs_pointer, 0, "version https://git-lfs"},
    {FileKind::zip, 0, "PK\x03\x04"},
    {FileKind::zip, 0, "PK\x05\x06"},
    {FileKind::gzip, 0, "\x1f\x8b\x08"},
    {FileKind::pickle, 0, "\x80\x02"},
    {FileKind::pickle, 0, "\x80\x03"},
    {FileKind::pickle, 0, "\x80\x04"},
    {FileKind::pickle, 0, "\x80\x05"},
    {FileKind::npy, 0, "\x93NUMPY"},
    {FileKind::gguf, 0, "GGUF"},
    {FileKind::hdf5, 0, "\x89HDF"},
    {FileKind::tflite, 1, "\0\0\0TFL3"sv},
    {FileKind::ort, 1, "\0\0\0ORTM"sv},
});

FileKind sniff_text(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  std::string text;
  for (const unsigned char c : head) {
    if (!std::isspace(c)) text += static_cast<char>(std::tolower(c));
  }
  if (text.starts_with("<!doctypehtml") || text.starts_with("<html")) return FileKind::html;
  return text.starts_with("{\"") ? FileKind::json : FileKind::unknown;
}

}  // namespace

FileKind sniff(std::string_view bytes) {
  if (bytes.empty()) return FileKind::empty;
  for (const auto& [kind, offset, signature] : kSignatures) {
    if (offset < bytes.size() && bytes.substr(offset).starts_with(signature)) return kind;
  }
  return sniff_text(bytes.substr(0, kHeadSize));
}

FileKind sniff(const File& file) {
  std::string head(std::min<uint64_t>(file.size(), kHeadSize), '\0');
  file.read_at(0, head.data(), head.size());
  return sniff(head);
}

std::string describe(FileKind kind) {
  switch (kind) {
    case FileKind::empty:
      return "empty";
    case FileKind::lfs_pointer:
      return "a Git LFS pointer";
    case FileKind::html:
      return "an HTML page";
    case FileKind::json:
      return "JSON text";
    case FileKind::zip:
      return "a zip archive, such as a PyTorch checkpoint or a .npz";
    case FileKind::gzip:
      return "a gzip archive";
    case FileKind::pickle:
      return "a Python pickle, such as a PyTorch checkpoint";
    case FileKind::npy:
      return "a NumPy array";
    case FileKind::safetensors:
      return "a safetensors file";
    case FileKind::gguf:
      return "a GGUF file";
    case FileKind::hdf5:
      return "an HDF5 file";
    case FileKind::tflite:
      return "a TensorFlow Lite model";
    case FileKind::ort:
      return "in ONNX Runtime's own format";
    case FileKind::unknown:
      break;
  }
  return "a file of an unknown kind";
}

void refuse_failed_download(FileKind kind, const std::string& name) {
  if (kind == FileKind::empty) {
    throw InputError(strf("{} is empty.\nCopy or download that file again.", name));
  }
  if (kind == FileKind::lfs_pointer) {
    throw InputError(
        strf("{} is a Git LFS pointer, not the file that it stands for.\nRun 'git lfs pull' in its "
             "repository, or download the file itself.",
             name));
  }
  if (kind == FileKind::html) {
    throw InputError(strf(
        "{} is an HTML page.\nDownload it again, from the link to the raw file, and sign in first "
        "if the site asks for it.",
        name));
  }
}

}  // namespace burnish
