#pragma once

#include <utility>

#include "burnish/base/error.h"
#include "burnish/techniques/technique.h"

namespace burnish {

// For a technique without knobs or remedies.
class PlainTuner final : public Tuner {
 public:
  PlainTuner(double usual_gain, std::string label, std::function<void(Draft&)> change)
      : usual_gain_(usual_gain), label_(std::move(label)), change_(std::move(change)) {}

  double usual_gain() const override { return usual_gain_; }
  std::string apply(Draft& draft, const Choice& /*choice*/) override {
    change_(draft);
    return label_;
  }

 private:
  double usual_gain_;
  std::string label_;
  std::function<void(Draft&)> change_;
};

// Says why a technique does not apply, unless it does.
inline void require(bool applies, const std::string& objection) {
  if (!applies) throw Unsupported(objection);
}

}  // namespace burnish
