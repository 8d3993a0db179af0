#include <algorithm>
#include <set>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/arrays/npy.h"
#include "burnish/formats/arrays/safetensors.h"
#include "burnish/formats/arrays/zip.h"
#include "burnish/formats/sniff.h"

namespace burnish {
namespace {

using NameList = std::vector<std::string>;

constexpr std::string_view kSuffix = ".npy";
constexpr std::string_view kSaveAdvice =
    "Save the samples with numpy.savez, one array per input, named as the input is.";

bool has(const NameList& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

class StoredSamples final : public Samples {
 public:
  StoredSamples(std::map<std::string, StoredArray> arrays, size_t size)
      : arrays_(std::move(arrays)), size_(size) {}

  size_t size() const override { return size_; }

  TensorMap get(size_t index) const override {
    if (index >= size_) throw InputError(strf("there is no sample {} among {}.", index, size_));
    TensorMap sample;
    for (const auto& [name, array] : arrays_) sample[name] = array.row(index);
    return sample;
  }

  Tensor array(size_t index, const std::string& name) const override {
    return index < size_ ? arrays_.at(name).row(index) : get(index).at(name);
  }

  std::map<std::string, Shape> shapes(size_t /*index*/) const override {
    std::map<std::string, Shape> shapes;
    for (const auto& [name, array] : arrays_) shapes[name] = array.row_shape();
    return shapes;
  }

 private:
  std::map<std::string, StoredArray> arrays_;
  size_t size_;
};

ListedArray list_npy(const std::shared_ptr<const File>& file) {
  FileRange bytes{file, 0, file->size()};
  return {"",
          [bytes] {
            return parse_npy_header(bytes.head(kNpyHeadSize), bytes.size, bytes.file->path(), "");
          },
          [bytes] { return bytes; }};
}

std::vector<ListedArray> list_npz(const std::shared_ptr<const File>& file) {
  const std::vector<ZipMember> members = list_zip(file);
  const auto any_ends_with = [&](std::string_view end) {
    return std::ranges::any_of(members, [&](const auto& each) { return each.name.ends_with(end); });
  };
  if (!members.empty() && !any_ends_with(kSuffix)) {
    throw InputError(strf("{} is {}.\n{}", file->path().string(),
                          any_ends_with("data.pkl") ? "a PyTorch pickle, which is never loaded"
                                                    : "a zip archive without NumPy arrays",
                          kSaveAdvice));
  }
  std::vector<ListedArray> arrays;
  std::set<std::string> names;
  for (const ZipMember& member : members) {
    std::string name = member.name;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (!names.insert(name).second) {
      throw InputError(
          strf("{} is there twice.\n{}", array_subject(file->path(), name), kSaveAdvice));
    }
    const auto layout = [=] {
      return parse_npy_header(peek(member, kNpyHeadSize), member.size, file->path(), name);
    };
    arrays.push_back({name, layout, [member] { return unpack(member); }});
  }
  return arrays;
}

// numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
void clear_lone_default_name(std::vector<ListedArray>& arrays) {
  const auto find = [&](const char* name) {
    return std::ranges::find(arrays, name, &ListedArray::name);
  };
  if (find("arr_0") != arrays.end() && find("arr_1") == arrays.end() && find("") == arrays.end()) {
    find("arr_0")->name.clear();
  }
}

std::vector<ListedArray> list_arrays(const fs::path& path, const NameList* wanted) {
  const auto file = std::make_shared<const File>(File::open(path));
  const FileKind kind = sniff(*file);
  refuse_failed_download(kind, path.string());
  if (kind == FileKind::npy) return {list_npy(file)};
  if (kind == FileKind::safetensors) return list_safetensors(file);
  if (kind != FileKind::zip) {
    throw InputError(strf("{} is {}not a .npz, .npy or .safetensors file.\n{}", path.string(),
                          kind == FileKind::unknown ? "" : describe(kind) + ", ", kSaveAdvice));
  }
  std::vector<ListedArray> arrays = list_npz(file);
  if (!wanted || !has(*wanted, "arr_0")) clear_lone_default_name(arrays);
  return arrays;
}

// Returns the names of the arrays that it drops.
NameList keep_wanted(std::vector<ListedArray>& arrays, const NameList& wanted,
                     const fs::path& path) {
  NameList found;
  NameList dropped;
  for (const ListedArray& array : arrays) found.push_back(array.name);
  std::erase_if(arrays, [&](const ListedArray& array) {
    const bool drop = !array.name.empty() && !has(wanted, array.name);
    if (drop) dropped.push_back(array.name);
    return drop;
  });

  NameList inputs = wanted;
  std::erase(inputs, kLabels);
  const bool only_labels = arrays.size() == 1 && arrays.front().name == kLabels;
  if (arrays.empty() || (only_labels && !inputs.empty())) {
    throw InputError(strf("{} holds {}, but the model takes {}.\n{}", path.string(),
                          found.empty() ? "no arrays" : quoted_list(found),
                          inputs.empty() ? "no such input" : quoted_list(inputs), kSaveAdvice));
  }
  return dropped;
}

}  // namespace

bool is_array_file(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) {
    const auto file = std::make_shared<const File>(File::open(path));
    const FileKind kind = sniff(*file);
    if (kind == FileKind::npy || kind == FileKind::safetensors) return true;
    // A workbook is a zip archive too.
    const auto holds_arrays = [](const ZipMember& member) {
      return member.name.ends_with(kSuffix) || member.name.ends_with("data.pkl");
    };
    if (kind == FileKind::zip && std::ranges::any_of(list_zip(file), holds_arrays)) return true;
  }
  return has({".npz", ".npy", ".safetensors"}, path.extension().string());
}

std::shared_ptr<const Samples> open_samples(const fs::path& path, const NameList* wanted,
                                            NameList* skipped) {
  std::vector<ListedArray> listed = list_arrays(path, wanted);
  const NameList dropped = wanted ? keep_wanted(listed, *wanted, path) : NameList();
  if (skipped) skipped->insert(skipped->end(), dropped.begin(), dropped.end());

  // Every header is judged before anything is unpacked, which can take long.
  std::map<std::string, Shape> shapes;
  for (const ListedArray& array : listed) shapes[array.name] = array.layout().shape;
  size_t count = 0;
  try {
    count = count_samples(shapes);
  } catch (const InputError& error) {
    throw InputError(strf("{}: {}", path.string(), error.what()));
  }

  std::map<std::string, StoredArray> arrays;
  for (const ListedArray& array : listed) {
    arrays.try_emplace(array.name, array.layout(), array.unpack());
  }
  return std::make_shared<StoredSamples>(std::move(arrays), count);
}

TensorMap read_arrays(const fs::path& path) {
  TensorMap arrays;
  for (const ListedArray& array : list_arrays(path, nullptr)) {
    ArrayLayout layout = array.layout();
    arrays[array.name] = StoredArray(std::move(layout), array.unpack()).whole();
  }
  return arrays;
}

}  // namespace burnish
