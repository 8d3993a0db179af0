#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "burnish/passes/attention/attention.h"
#include "burnish/techniques/allocation.h"
#include "burnish/techniques/study.h"

namespace burnish {

// The order in which techniques compose.
enum class Stage {
  structure,   // it removes or refits something, so the gate prices its errors by the labels
  layout,      // it writes the same arithmetic another way, and loses nothing
  arithmetic,  // it only rounds; a candidate has at most one of these
};

// What a version is made for.
struct Target {
  RuntimeTraits traits;
  Availability availability;
  double ratio = 0;  // of the weights to remove, if the user has chosen that
  Runtime* runtime = nullptr;
};

// A model on its way through the techniques.
struct Draft {
  Model model;
  bool changed = false;   // since the start
  bool refitted = false;  // on the fitting calls; ranges from before that no longer hold
  AttentionForm attention = AttentionForm::plain;
  std::vector<std::string> float_layers;  // that were spared
  // Set for a model in integers: the work that the runtime's kernels are checked against.
  std::function<Work()> integer_work;
};

// What each layer of a candidate is worth at the goal, in seconds or bytes.
struct Worth {
  LayerWorth layers;
  std::function<LayerWorth()> in_float;  // the same before any rounding, measured on demand
};

// A technique, studied on one model. Making one is quick: the work comes with the first use.
class Tuner {
 public:
  virtual ~Tuner() = default;

  // How many times better at the goal it usually makes such a model. At 1 a search leaves it out.
  virtual double usual_gain() const = 0;
  // What the next `apply` must first spend on learning from the samples.
  virtual double setup_seconds() const { return 0; }
  // The float model that a draft must start from, if that is not the study's.
  virtual const Model* start() { return nullptr; }
  // `choice` has an option for each knob. Without any, an arithmetic takes every layer that it can,
  // and a change of structure takes the target's ratio. Returns its part of the candidate's name.
  virtual std::string apply(Draft& draft, const Choice& choice) = 0;

  // Nothing if it has no knobs.
  virtual std::optional<double> measure_seconds() const { return std::nullopt; }
  // Foretells what each option saves and how much damage it does, in about so many seconds.
  virtual std::vector<Knob> measure(const Worth& /*worth*/, double /*seconds*/) { return {}; }

  // A remedy lowers the damage at no cost in speed. Nothing if none is left to try.
  virtual std::optional<double> remedy_seconds() const { return std::nullopt; }
  // Tries the next. Returns a tuner that has it, or null if it did not help.
  virtual std::shared_ptr<Tuner> remedy(double /*seconds*/) { return nullptr; }
};

struct Technique {
  std::string_view name;
  std::string_view kind;  // by which `prune`, `quantize` and `bench` ask for it
  Stage stage;
  bool fits_samples;  // so it could ruin classes that the samples lack
  // Throws Unsupported, with the reason, for a model or a target that it cannot serve.
  std::shared_ptr<Tuner> (*tuner)(Study&, const Target&);
};

// Within a stage, in the order in which they are applied.
std::span<const Technique> techniques();

}  // namespace burnish
