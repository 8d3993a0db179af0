#pragma once

#include <memory>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/ir/samples.h"

namespace burnish {

// Whether the file is a .npz, .npy or .safetensors, by its content or else its extension.
bool is_array_file(const fs::path& path);

// Samples that stay on disk and are read one at a time. The array of a .npy, and the unnamed array
// (arr_0) of a .npz that has just one, gets the empty name. With `wanted`, an array of another name
// is not read, whatever it holds, and its name goes to `skipped`; InputError if that leaves nothing
// but labels.
std::shared_ptr<const Samples> open_samples(const fs::path& path,
                                            const std::vector<std::string>* wanted = nullptr,
                                            std::vector<std::string>* skipped = nullptr);

// Every array of such a file, whole.
TensorMap read_arrays(const fs::path& path);

// An uncompressed archive that numpy.load reads, written atomically. The same arrays give the same
// bytes. bf16 is widened to f32; other types that NumPy lacks, and strings, throw Unsupported.
void write_npz(const TensorMap& arrays, const fs::path& path);

// The same, one sample at a time: an array per name, whose first axis counts the samples. A name
// whose shape varies gets an array per sample instead, called NAME/INDEX.
void write_npz(const Samples& samples, const fs::path& path);

}  // namespace burnish
