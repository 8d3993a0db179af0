#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "burnish/api/read_samples.h"
#include "burnish/base/format.h"
#include "burnish/formats/batches.h"
#include "burnish/formats/spool.h"
#include "burnish/measure/dataset.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Code = nb::dlpack::dtype_code;

struct TypeCode {
  DType dtype;
  Code code;

  nb::dlpack::dtype dlpack() const {
    return {static_cast<uint8_t>(code), static_cast<uint8_t>(bit_width(dtype)), 1};
  }
};

constexpr auto kTypes = std::to_array<TypeCode>({
    {DType::f32, Code::Float},
    {DType::i64, Code::Int},
    {DType::f64, Code::Float},
    {DType::f16, Code::Float},
    {DType::i32, Code::Int},
    {DType::i16, Code::Int},
    {DType::i8, Code::Int},
    {DType::u64, Code::UInt},
    {DType::u32, Code::UInt},
    {DType::u16, Code::UInt},
    {DType::u8, Code::UInt},
    {DType::boolean, Code::Bool},
    {DType::c64, Code::Complex},
    {DType::c128, Code::Complex},
});

Tensor to_tensor(const std::string& name, nb::handle value) {
  if (Array array; nb::try_cast(value, array, /*convert=*/false)) {
    const auto* type = std::ranges::find(kTypes, array.dtype(), &TypeCode::dlpack);
    if (type != kTypes.end()) {
      return Tensor::view(type->dtype, {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                          array.data(), std::make_shared<Array>(array));
    }
  }
  throw InputError(strf(
      "the array '{}' holds {}, not numbers.\nConvert it to its input's type, or leave it out.",
      name, nb::str(nb::object(value.attr("dtype"))).c_str()));
}

template <typename... Access>
nb::object view_of(const Tensor& tensor, nb::dlpack::dtype dtype) {
  auto kept = std::make_unique<Tensor>(tensor);
  void* data = kept->mutable_data();
  const nb::capsule owner(kept.release(), [](void* p) noexcept { delete static_cast<Tensor*>(p); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<nb::numpy, Access...>(data, shape.size(), shape.data(), owner, nullptr, dtype)
      .cast();
}

nb::object to_array(const Tensor& tensor, bool writable) {
  // NumPy has bfloat16 only through ml_dtypes, which DLPack does not reach.
  const bool bfloat = tensor.dtype() == DType::bf16;
  const auto* type =
      std::ranges::find(kTypes, bfloat ? DType::u16 : tensor.dtype(), &TypeCode::dtype);
  if (type == kTypes.end()) {
    throw Unsupported(strf("NumPy has no type for {}.\nEnd the model with a Cast to a wider type.",
                           describe(tensor)));
  }
  const nb::object array =
      writable ? view_of<>(tensor, type->dlpack()) : view_of<nb::ro>(tensor, type->dlpack());
  return bfloat ? array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16")) : array;
}

template <typename Store, auto append>
SampleSource stored(const nb::iterable& items) {
  const auto store = std::make_shared<Store>();
  for (const nb::handle item : items) {
    const TensorMap arrays = to_tensors(nb::cast<nb::dict>(item));
    without_gil([&] { (*store.*append)(arrays); });
  }
  return {store};
}

// Samples that Python makes when they are first asked for.
class LazySamples final : public Samples {
 public:
  LazySamples(nb::object make, std::vector<Shapes> shapes, std::vector<int64_t> labels)
      : make_(hold(std::move(make))),
        shapes_(std::move(shapes)),
        labels_(std::move(labels)),
        places_(shapes_.size(), kUnmade) {
    for (size_t i = 0; i < labels_.size(); ++i) shapes_.at(i)[kLabels] = {};
  }

  size_t size() const override { return places_.size(); }
  Shapes shapes(size_t index) const override { return shapes_.at(index); }

  TensorMap get(size_t index) const override {
    if (places_.at(index) == kUnmade) {
      made_.append(in_python([&] { return to_tensors(nb::cast<nb::dict>((*make_)(index))); }));
      places_[index] = made_.size() - 1;
    }
    TensorMap sample = made_.get(places_[index]);
    if (!labels_.empty()) sample[kLabels] = array(index, kLabels);
    return sample;
  }

  Tensor array(size_t index, const std::string& name) const override {
    if (name == kLabels && !labels_.empty()) return Tensor::scalar(labels_.at(index));
    return get(index).at(name);
  }

 private:
  static constexpr size_t kUnmade = SIZE_MAX;

  Held make_;
  std::vector<Shapes> shapes_;
  std::vector<int64_t> labels_;
  mutable std::vector<size_t> places_;
  mutable Spool made_;
};

SampleSource lazy_samples(nb::object make, std::vector<Shapes> shapes,
                          const std::optional<std::vector<int64_t>>& labels) {
  return {std::make_shared<LazySamples>(std::move(make), std::move(shapes),
                                        labels.value_or(std::vector<int64_t>()))};
}

SampleSource as_read(const SampleSource& source, std::string guess, std::vector<std::string> notes,
                     std::string metric, const std::vector<nb::dict>& targets) {
  std::vector<TensorMap> tensors;
  std::ranges::transform(targets, std::back_inserter(tensors), to_tensors);
  return {std::make_shared<ReadSamples>(source.samples, std::move(guess), std::move(notes),
                                        std::move(metric), std::move(tensors))};
}

}  // namespace

TensorMap to_tensors(const nb::dict& arrays) {
  TensorMap tensors;
  for (const auto& [key, value] : arrays) {
    const auto name = nb::cast<std::string>(key);
    tensors[name] = to_tensor(name, value);
  }
  return tensors;
}

nb::dict to_arrays(const TensorMap& tensors, bool writable) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[to_str(name)] = to_array(tensor, writable);
  return arrays;
}

void bind_arrays(nb::module_& module) {
  nb::class_<SampleSource>(module, "Samples")
      .def("__len__", [](const SampleSource& source) { return source.samples->size(); })
      .def("guess", [](const SampleSource& source) { return source.samples->guess(); })
      .def("shapes",
           [](const SampleSource& source, size_t index) { return source.samples->shapes(index); })
      .def("get", [](const SampleSource& source, size_t index) {
        return to_arrays(source.samples->get(index), /*writable=*/false);
      });
  module.def("samples_of",
             [](const nb::dict& arrays) { return SampleSource{samples_of(to_tensors(arrays))}; });
  module.def("spool", stored<Spool, &Spool::append_batch>);
  module.def("record", stored<Batches, &Batches::append>);
  module.def("as_read", as_read);
  module.def("lazy_samples", lazy_samples, nb::arg("get"), nb::arg("shapes"),
             nb::arg("labels").none());
}

}  // namespace burnish::python
