// Which packages count as one model's.

#include "burnish/api/package.h"
#include "burnish/package/machines.h"
#include "burnish/package/same_model.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

struct Merging : testing::Test {
  Package made(const std::string& machine, bool inexact = false) {
    result.machine = machine;
    result.inexact_export = inexact;
    result.candidates[0].lossless = !inexact;
    result.shipped = {{0, result.inputs}};
    return make_package(result, {}, {});
  }

  ScratchFolder scratch;
  Result result = small_result(scratch.path());
};

TEST_F(Merging, AnInexactExportIsOfItsModelButIsNoSource) {
  const Package exact = made("a");
  const Package inexact = made("b", true);
  EXPECT_TRUE(has_model_hash(inexact.state().folder, model_hashes(exact.state().folder)));
  const PackageFolder both =
      merge_packages({exact.state().folder, inexact.state().folder}, scratch.new_path(""));
  EXPECT_THAT(both.manifest.features, testing::ElementsAre(std::string(kInexact)));
  EXPECT_THAT([&] { optimize(inexact, Data(), OptimizeOptions(), Host()); },
              throws<Unsupported>("export is inexact", "source model"));
}

TEST_F(Merging, CallsAreComparedByWhatTheyMean) {
  const Package package = made("a");
  const auto calling = [&](const std::string& keys) {
    PackageFolder folder = package.state().folder;
    Json::parse(R"({"kind": "torch")" + keys + "}").get_to(folder.manifest.components[0].call);
    return folder;
  };
  const PackageFolder coded = calling(R"(, "code": "1", "written": {}, "spare": {"a": 1})");
  EXPECT_TRUE(are_mergeable(calling(""), coded));
  EXPECT_FALSE(are_mergeable(calling(R"(, "written": {"x": "y"})"), coded));

  PackageFolder recoded = calling(R"(, "code": "2")");
  EXPECT_TRUE(are_mergeable(recoded, coded));
  for (auto& [path, file] : recoded.manifest.files) file.hash = "another";
  EXPECT_FALSE(are_mergeable(recoded, coded));
}

}  // namespace
}  // namespace burnish
