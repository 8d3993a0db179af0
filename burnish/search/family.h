#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/passes/quantize/quantize.h"
#include "burnish/search/finalists.h"
#include "burnish/search/forms.h"

namespace burnish {

// A kind of arithmetic in one runtime, from which safer and bolder versions are made.
struct Family {
  std::string name;
  Contender whole;  // with all the layers that it can take; it gives the runtime and the settings
  std::optional<Quantizer> quantizer;  // absent for floats
  QuantizePlan plan;
  Form form;
  // By layer, if they were measured: the damage that it does in int8, and what that is worth.
  std::vector<double> damage;
  std::vector<double> stakes;
};

// Adds a row for the model in the family's form, with the runtime and settings of `like`.
Id add_version(Arena& arena, const Candidate& like, const std::string& name, Model model,
               const Form& form);

// Likewise for an int8 version. It is not steered yet.
Contender add_int8_version(Arena& arena, const Candidate& like, const std::string& name,
                           Quantizer& quantizer, const QuantizePlan& plan, const Form& form,
                           Evaluator& evaluator);

// The names of the layers that are float in `plan` and not in the family's own.
std::vector<std::string> spared_layers(const Family& family, const QuantizePlan& plan);

}  // namespace burnish
