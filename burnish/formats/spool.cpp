#include "burnish/formats/spool.h"

namespace burnish {

void Spool::append(const TensorMap& sample) {
  std::vector<Entry> entries;
  for (const auto& [name, tensor] : sample) {
    entries.push_back({name, tensor.dtype(), tensor.shape(), end_});
    end_ += byte_count(tensor.dtype(), tensor.shape());
    file_.append(tensor.bytes());
  }
  samples_.push_back(std::move(entries));
}

void Spool::append_batch(const TensorMap& arrays) {
  const auto batch = samples_of(arrays);
  for (size_t i = 0; i < batch->size(); ++i) append(batch->get(i));
}

TensorMap Spool::get(size_t index) const {
  TensorMap sample;
  for (const Entry& entry : samples_.at(index)) {
    Tensor tensor = Tensor::uninitialized(entry.dtype, entry.shape);
    file_.read_at(entry.offset, tensor.mutable_data(), tensor.bytes().size());
    sample[entry.name] = std::move(tensor);
  }
  return sample;
}

std::map<std::string, Shape> Spool::shapes(size_t index) const {
  std::map<std::string, Shape> shapes;
  for (const Entry& entry : samples_.at(index)) shapes[entry.name] = entry.shape;
  return shapes;
}

}  // namespace burnish
