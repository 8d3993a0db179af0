#include "burnish/api/package.h"

#include <thread>

#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/package.h"

namespace burnish {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The first row of y, for a batch of equal rows.
std::vector<float> answer(const Package& package, size_t batch = 1) {
  const Tensor row = Tensor::of<double>({8}, {0.1, -0.4, 0.9, 1.6, -2.1, 0.35, -0.65, 1.15});
  const TensorMap outputs = package.run({{"x", stack(std::vector<Tensor>(batch, row))}});
  return outputs.at("y").rows(0, 1).to_floats();
}

auto near(const std::vector<float>& values) {
  return testing::Pointwise(testing::FloatNear(1e-3F), values);
}

// Both were worked out with NumPy.
auto is_int8() { return near({2.703125F, -1.2265625F, 1.8789063F, 2.4726563F}); }
auto is_lossless() { return near({2.684375F, -1.5265625F, 1.8257813F, 2.5382813F}); }

struct Packages : testing::Test {
  Package make() {
    ScratchFolder candidates;
    write_file(candidates.path() / "vocab.txt", "hello\n");
    return make_package(small_result(candidates.path()),
                        {{"vocab.txt", candidates.path() / "vocab.txt"}}, host);
  }

  // Loads a copy of the stored package after a change to its variants.
  Package load_edited(const std::function<void(std::vector<Variant>&)>& edit) {
    save_package(read_package(format_1_package()), path);
    edit_manifest(path, [&](Manifest& manifest) { edit(manifest.components[0].variants); });
    warnings.clear();
    return load(path, {}, host);
  }

  ScratchFolder scratch;
  fs::path path = scratch.path() / "a.burnish";
  std::vector<std::string> warnings;
  Host host{.warn = [this](const std::string& warning) { warnings.push_back(warning); }};
};

// Every later version must pass this, with the folder as it is. It names a processor that does not
// exist, so its probe is checked on every machine.
TEST_F(Packages, LoadsFormatOne) {
  const Package package = load(format_1_package(), {}, host);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(answer(package, 1), is_int8());
  EXPECT_THAT(answer(package, 3), is_lossless());
  EXPECT_EQ(describe(package.inputs().at(0)), "f32[batch,8]");
  EXPECT_EQ(describe(package.outputs().at(0)), "f32[batch,4]");
  EXPECT_EQ(read_file(package.state().side_files.at("vocab.txt")), "hello\n");
  EXPECT_THAT(package.summary(), HasSubstr("The winner is 'int8 static' on openvino"));
}

TEST_F(Packages, GivesBackTheReportOfALaterVersionWhole) {
  save_package(read_package(format_1_package()), path);
  Json later;
  edit_manifest(path, [&](Manifest& manifest) {
    Json& report = manifest.machines[0].report.json;
    report["goal"] = "energy";
    report["candidates"][0].update({{"joules", 2.5}, {"outcome", "retired"}});
    later = report;
  });
  const Package package = load(path, {}, host);
  EXPECT_THAT(answer(package), is_int8());
  EXPECT_EQ(Json::parse(package.report()), later);
  EXPECT_EQ(Json::parse(merge({package}, host).report()), later);
}

TEST_F(Packages, KeepsItsStreamsAsFarAsTheThreadsAllow) {
  const Package package = load_edited([](std::vector<Variant>& variants) {
    for (Variant& variant : variants) variant.settings.threads = variant.settings.streams = 2;
  });
  EXPECT_EQ(package.state().variants[0].settings.streams, std::min(2, this_hardware().cores));
  as_callers(6, [&](size_t caller) {
    EXPECT_THAT(answer(package, 1), is_int8());
    EXPECT_THAT(answer(package, 2 + caller), is_lossless());
  });
  EXPECT_EQ(load(path, {.threads = 1}, host).state().variants[0].settings.streams, 1);
  EXPECT_THAT([&] { load_edited([](auto& variants) { variants[0].settings.streams = 0; }); },
              throws<InputError>("damaged", "0 streams"));
}

TEST_F(Packages, BehavesAlikeFreshAndLoaded) {
  const Package fresh = make();
  fresh.save(path);
  const Package loaded = load(path, {}, host);
  for (const Package& package : {fresh, loaded}) {
    EXPECT_THAT(answer(package, 1), is_int8());
    EXPECT_THAT(answer(package, 2), is_lossless());
    EXPECT_EQ(read_file(package.state().side_files.at("vocab.txt")), "hello\n");
    EXPECT_TRUE(package.state().variants[0].probe);
  }
  EXPECT_EQ(loaded.report(), fresh.report());
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Packages, TakesItsScratchFolderWithIt) {
  const fs::path model = make().state().variants[0].model;
  EXPECT_TRUE(model.is_absolute());
  EXPECT_FALSE(fs::exists(model.parent_path()));
}

TEST_F(Packages, SavesOntoItsOwnFolderAndRunsOn) {
  const Package package = load_edited([](auto&) {});
  package.save(path);
  EXPECT_THAT(answer(package, 2), is_lossless());
  EXPECT_THAT(answer(load(path)), is_int8());
}

TEST_F(Packages, SaysSoWhenItsFolderIsGone) {
  const Package package = load_edited([](auto&) {});
  fs::remove_all(path);
  EXPECT_THAT([&] { answer(package, 2); }, throws<InputError>("was removed", "Load the package"));
}

TEST_F(Packages, RunsFromSeveralThreadsAtOnce) {
  const Package package = make();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int call = 0; call < 20; ++call) {
        EXPECT_THAT(answer(package, 1), is_int8());
        EXPECT_THAT(answer(package, 2), is_lossless());
      }
    });
  }
}

TEST_F(Packages, ChecksItsInputs) {
  const Package package = load(format_1_package());
  const Tensor narrow = Tensor::of<float>({1, 2}, {1, 2});
  EXPECT_THAT([&] { package.run({{"x", narrow}}); }, throws<InputError>("takes f32[batch,8]"));
  EXPECT_THAT([&] { package.run({{"z", narrow}}); }, throws<InputError>("input 'x'"));
}

TEST_F(Packages, CapsThreadsAtTheUsableCores) {
  const auto threads = [](const Package& package) {
    return package.state().variants[0].settings.threads;
  };
  EXPECT_EQ(threads(load_edited([](auto& variants) { variants[0].settings.threads = 9999; })),
            this_hardware().cores);
  EXPECT_EQ(threads(load(path, {.threads = 1}, host)), 1);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(threads(load(path, {.threads = 9999}, host)), this_hardware().cores);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("9999 threads were asked for")));
  EXPECT_THAT([&] { load(path, {.threads = 0}); }, throws<InputError>("threads is 0"));
}

TEST_F(Packages, FallsBackFromAVariantThatCannotServeHere) {
  const std::vector<std::pair<std::string, std::function<void(Variant&)>>> cases = {
      {"answers differently here", [](Variant& v) { v.probe->outputs[0].values[0] += 5; }},
      {"has no probe", [](Variant& v) { v.probe.reset(); }},
      {"fails here", [](Variant& v) { v.files = {"report.html"}; }},
      {"does not compute in f8", [](Variant& v) { v.settings.precision = "f8"; }},
      {"needs 'quantum'", [](Variant& v) { v.runtime = "quantum"; }},
      {"needs 'cuda'", [](Variant& v) { v.features = {"cuda"}; }}};
  for (const auto& item : cases) {
    const Package package = load_edited([&](auto& variants) { item.second(variants[0]); });
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("'int8 static' on"), HasSubstr(item.first),
                                            HasSubstr("Using 'original' on onnxruntime"))));
    EXPECT_THAT(answer(package), is_lossless()) << item.first;
  }
}

TEST_F(Packages, ChecksTheProbeOnlyWhereSomethingDiffers) {
  make().save(path);
  edit_manifest(path, [](Manifest& manifest) {
    manifest.components[0].variants[0].probe->outputs[0].values[0] += 5;
  });
  EXPECT_THAT(answer(load(path, {}, host)), is_int8());
  edit_manifest(
      path, [](Manifest& manifest) { manifest.components[0].variants[0].runtime_version = "0.1"; });
  EXPECT_THAT(answer(load(path, {}, host)), is_lossless());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("verified with version 0.1, not")));
}

TEST_F(Packages, ServesWhatItCanWithoutARuntime) {
  host.libraries["onnxruntime"] = scratch.path() / "none.so";
  const Package package = load(format_1_package(), {}, host);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("its runtime is unavailable")));
  EXPECT_THAT(answer(package), is_int8());
  EXPECT_THAT([&] { answer(package, 2); }, throws<Unsupported>("takes 'x' f32[2,8]", "none.so"));

  host.libraries["openvino"] = scratch.path() / "none.so";
  EXPECT_THAT([&] { load(format_1_package(), {}, host); },
              throws<Unsupported>("no variant that works here", "burnish doctor"));
}

}  // namespace
}  // namespace burnish
