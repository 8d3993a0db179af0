#pragma once

#include "burnish/search/trial/trials.h"

namespace burnish {

// A package generates at any length, and the user's prompts are usually short. This is one text
// that is longer than the model's attention window, or fills its positions.
class LongText {
 public:
  // From now on, lossless candidates must be right at that length too.
  explicit LongText(Trials& trials);

  // For a lossy candidate, which is rejected if its drop there is clearly over the budget.
  bool passes(Id id);

 private:
  TensorMap drawn_text() const;

  Trials& trials_;
  int64_t length_ = 0;  // zero if the source takes no long text
  TensorMap text_;
  TensorMap expected_;
};

}  // namespace burnish
