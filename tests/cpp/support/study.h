#pragma once

#include "burnish/search/bases.h"
#include "tests/cpp/support/search.h"

namespace burnish {

// A model after the exact rewrites, with a calibration set, on the real ONNX Runtime.
class Studied {
 public:
  Studied(const std::string& text, const Tensor& samples)
      : path_(write_model(scratch_, text)),
        data_(samples_of({{"x", samples}}), read_onnx(path_).graph.inputs),
        job_{.files = {path_},
             .model = read_onnx(path_),
             .data = data_,
             .options = {.max_drop = 0.1, .metric = "error", .threads = 1},
             .reference = runtime_,
             .runtimes = {runtime_, make_runtime(kEngine)},
             .watch = watch_,
             .scratch = scratch_},
        result_(result_for(job_)),
        testbed_(make_testbed(job_, Split::calibrate_and_hold_out, result_)),
        trials_(job_, testbed_, result_),
        base(cleaned_base(trials_, original_base(trials_).value_or(Base()), true)) {}

  Target target() const { return target_of(*job_.reference); }

  struct Built {
    Candidate row;
    double damage = 0;  // on the held-out samples
    double multiplications = 0;
  };
  Built build(const Recipe& recipe) {
    const Ingredient* arithmetic = recipe.find(Stage::arithmetic);
    const bool has_forms = arithmetic && arithmetic->technique->name.starts_with("int8 conv");
    const Id id =
        build_version(trials_, recipe, has_forms ? kEngine : kReferenceRuntime, testbed_.settings)
            .id;
    const Judgement judgement =
        testbed_.gate->judge(trials_.session(id), {data_.calls(result_.held_out, 1)}, false, "");
    EXPECT_FALSE(judgement.broken) << judgement.fault;
    const Candidate& row = trials_.row(id);
    return {row, judgement.distance,
            Work(read_onnx(row.files.front()), *base.study().evaluator).multiplications};
  }

  // Each layer is worth its multiplications, and half of them in int8.
  Worth worth() const {
    const LayerWorth counts = multiplication_counts(base.study().shared<Work>().layers);
    return {counts, [=] {
              LayerWorth wide = counts;
              for (auto& [name, own] : wide) own *= 2;
              return wide;
            }};
  }

 private:
  ScratchFolder scratch_;
  fs::path path_;
  Dataset data_;
  Watch watch_{{.clock = [] { return 0.0; }}};
  std::shared_ptr<Runtime> runtime_ = make_runtime(kReferenceRuntime);
  Job job_;
  Result result_;
  Testbed testbed_;
  Trials trials_;

 public:
  Base base;
};

inline const Technique& technique_named(std::string_view name) {
  return *std::ranges::find(techniques(), name, &Technique::name);
}

}  // namespace burnish
