#pragma once

#include "burnish/engine/maps/layers.h"
#include "burnish/engine/ops/operator.h"

// What the operators on feature maps share. Each has the attributes of its epilogue.

namespace burnish::engine {

inline constexpr const char* kConvolve = "Convolve";
inline constexpr const char* kPool = "Pool";
inline constexpr const char* kMeanOfPixels = "MeanOfPixels";
inline constexpr const char* kResample = "Resample";
inline constexpr const char* kUnfoldPixels = "UnfoldPixels";
inline constexpr const char* kFinish = "Finish";
inline constexpr const char* kGate = "Gate";
inline constexpr const char* kJoin = "Join";
// The input that is a convolution's residual.
inline constexpr size_t kConvolveResidual = 4;

// Gives a layer's result through an epilogue.
class Finisher {
 public:
  // Nothing if the node's attributes, or its residual's type, do not make an epilogue.
  static std::optional<Finisher> of(const Setup& setup, DType residual = DType::undefined);

  DType dtype() const { return epilogue_->zero < 0 ? DType::f32 : DType::u8; }
  bool has_only_factors() const { return epilogue_->bend == Bend::none && !epilogue_->activation; }
  // `dims` are those of the layer's own result, which the epilogue may broadcast.
  Value operator()(Call& call, const MapLayer& layer, Inputs inputs, const Dims& dims,
                   const Value& residual = {}) const;

 private:
  std::shared_ptr<const Epilogue> epilogue_;
};

// For an operator whose `compute(call, inputs)` adds layers to the call's strips.
template <typename Compute>
Prepared map_output(const Finisher& finisher, std::string type, Compute compute,
                    std::vector<size_t> packed = {}) {
  Prepared prepared = one_output(finisher.dtype(), std::move(compute), std::move(packed));
  prepared.type = std::move(type);
  prepared.adds_layers = true;
  return prepared;
}

}  // namespace burnish::engine
