#include "burnish/ir/validate.h"

#include <gtest/gtest.h>

#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

TEST(Validate, AcceptsDefaultsCapturesAndSeparateScopes) {
  EXPECT_EQ(find_defect(parse_text(R"(
    x = input f32[]; x = const f32[] 1
    y, _, _ = If(x, _) a={ t = Neg(x); output t } b={ x = input f32[]; t = Abs(x); output t }
    t = Neg(y)
    output t, x
  )")),
            std::nullopt);
}

TEST(Validate, NamesEachDefect) {
  const std::map<std::string, std::string> cases = {
      {"x = input f32", "the input 'x' is declared twice"},
      {"_ = input f32", "an input has no name"},
      {"_ = const f32[] 0", "a constant has no name"},
      {"a = Neg(b); b = Neg(x)", "the Neg node that makes 'a' reads 'b', which is not defined"},
      {"x = Neg(x) @n", "Neg node 'n' defines 'x' a second time"},
      {"output y", "the output 'y' is not defined"},
      {"y = If(x) g={ output y } @n", "in a subgraph of If node 'n', the output 'y'"},
      {"y = If(x) g={ x = Neg(x); output x }", "defines 'x' a second time"},
      {"y = If(x) g={ t = Neg(x); output t }; output t", "the output 't' is not defined"},
  };
  for (const auto& entry : cases) {
    const Model model = parse_text("x = input f32\n" + entry.first);
    EXPECT_THAT([&] { validate(model); }, throws<InternalError>(entry.second));
  }
}

TEST(Validate, ThrowsTheCallersKind) {
  EXPECT_THAT([] { validate<InputError>(parse_text("output y"), "m.onnx", "Export it again."); },
              throws<InputError>("m.onnx: the output 'y' is not defined.\nExport it again."));
}

}  // namespace
}  // namespace burnish
