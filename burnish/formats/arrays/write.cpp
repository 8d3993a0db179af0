#include <optional>

#include "burnish/base/atomic.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/arrays/npy.h"
#include "burnish/formats/arrays/zip.h"

namespace burnish {
namespace {

// The samples of one name. They make one array if every sample has it, in one shape.
struct Column {
  Shape shape;
  size_t count = 0;  // of samples with that shape
  DType dtype = DType::undefined;
  size_t member = 0;
};

Tensor widened(const Tensor& tensor) {
  return tensor.dtype() == DType::bf16 ? tensor.cast(DType::f32) : tensor;
}

std::string saved_name(const std::string& name) { return name.empty() ? "arr_0" : name; }

// Returns the member that the elements are to be appended to.
size_t begin_array(ZipWriter& zip, const std::string& name, DType dtype, const Shape& shape) {
  const std::optional<std::string> header = npy_header(dtype, shape);
  if (!header) {
    throw Unsupported(strf(
        "'{}' has the type {}, which is not written to a .npz.\nCast it to a number of 8 bits or "
        "more that NumPy has, such as f32.",
        name, to_string(dtype)));
  }
  const size_t member = zip.add(name + ".npy", header->size() + byte_count(dtype, shape));
  zip.append(member, *header);
  return member;
}

void add_array(ZipWriter& zip, const std::string& name, const Tensor& array) {
  zip.append(begin_array(zip, name, array.dtype(), array.shape()), array.bytes());
}

std::map<std::string, Column> find_columns(const Samples& samples) {
  std::map<std::string, Column> columns;
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const auto& [name, shape] : samples.shapes(i)) {
      Column& column = columns.try_emplace(name, Column{shape}).first->second;
      if (shape == column.shape) ++column.count;
    }
  }
  return columns;
}

void add_row(ZipWriter& zip, const std::string& name, Column& column, size_t index,
             const Tensor& row) {
  if (index == 0) {
    Shape shape = column.shape;
    shape.insert(shape.begin(), static_cast<int64_t>(column.count));
    column.dtype = row.dtype();
    column.member = begin_array(zip, name, row.dtype(), shape);
  }
  if (row.dtype() != column.dtype || row.shape() != column.shape) {
    throw InputError(strf("'{}' is {} in sample {}, but {}{} in the first.\nGive it one type.",
                          name, describe(row), index, to_string(column.dtype),
                          to_string(column.shape)));
  }
  zip.append(column.member, row.bytes());
}

void write_zip(const fs::path& path, const std::function<void(ZipWriter&)>& fill) {
  write_file_atomically(path, [&](const fs::path& temporary) {
    ZipWriter zip(temporary);
    fill(zip);
    zip.finish();
  });
}

}  // namespace

void write_npz(const TensorMap& arrays, const fs::path& path) {
  write_zip(path, [&](ZipWriter& zip) {
    for (const auto& [name, array] : arrays) add_array(zip, saved_name(name), widened(array));
  });
}

void write_npz(const Samples& samples, const fs::path& path) {
  write_zip(path, [&](ZipWriter& zip) {
    std::map<std::string, Column> columns = find_columns(samples);
    for (size_t i = 0; i < samples.size(); ++i) {
      for (const auto& [name, tensor] : samples.get(i)) {
        Column& column = columns.at(name);
        if (column.count == samples.size()) {
          add_row(zip, saved_name(name), column, i, widened(tensor));
        } else {
          add_array(zip, strf("{}/{}", saved_name(name), i), widened(tensor));
        }
      }
    }
  });
}

}  // namespace burnish
