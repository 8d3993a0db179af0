#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "burnish/ir/evaluator.h"

// `pass` is a name from exact_passes(), or "all" for the whole pipeline. Graphs are in text form.

namespace burnish {

// Applies the pass and compares canonical text. Also checks that a second run changes nothing, and
// that both graphs give the same outputs on unoptimized ONNX Runtime.
void expect_rewrite(std::string_view pass, const std::string& before, const std::string& after);

// Checks that the pass leaves the graph alone.
void expect_unchanged(std::string_view pass, const std::string& graph);

// Text in which the inner values of the top graph are numbered by first use. The elements of a
// tensor with more than 8 are left out, so expected weights need only the right type and shape.
std::string canonical_text(Model model);

// Runs both on seeded inputs with negatives, zeros and extremes, at several dynamic sizes.
void expect_same_outputs(const Model& before, const Model& after);

// On ONNX Runtime, in this process.
std::unique_ptr<Evaluator> real_evaluator();

}  // namespace burnish
