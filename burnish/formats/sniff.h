#pragma once

#include <string>
#include <string_view>

#include "burnish/base/file.h"

namespace burnish {

enum class FileKind {
  unknown,
  empty,
  lfs_pointer,
  html,
  json,
  zip,
  gzip,
  pickle,
  npy,
  safetensors,
  gguf,
  hdf5,
  tflite,
  ort,
};

// Judged by the first bytes.
FileKind sniff(std::string_view bytes);
FileKind sniff(const File& file);

// "a zip archive"
std::string describe(FileKind kind);

// Throws InputError for what a failed download leaves: nothing, a Git LFS pointer or a web page.
void refuse_failed_download(FileKind kind, const std::string& name);

}  // namespace burnish
