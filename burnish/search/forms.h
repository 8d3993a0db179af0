#pragma once

#include <functional>
#include <string>

#include "burnish/passes/attention/attention.h"
#include "burnish/search/arena.h"

namespace burnish {

// Ways to write the same arithmetic. Which is faster depends on the runtime and the processor.
struct Form {
  AttentionForm attention = AttentionForm::plain;
  bool joined = false;  // parallel products are one
};

// ", fused attention, joined products", or less.
std::string name_suffix(const Form& form);

// Adds the candidate in another form, with the same runtime and settings.
using AddForm = std::function<Id(const Form&)>;

// Races each form that the model and the candidate's runtime have, while there is time. Returns the
// fastest candidate, and leaves its form in `form`.
Id tune_form(Arena& arena, Id id, const Model& model, Form& form, const AddForm& add);

}  // namespace burnish
