#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "burnish/generation/decoder.h"
#include "burnish/ir/tensor.h"
#include "burnish/ir/value_info.h"
#include "burnish/runtime/traits.h"

namespace burnish {

struct ShapeRange {
  Shape least;
  Shape usual;
  Shape most;

  bool operator==(const ShapeRange&) const = default;
};

struct Settings {
  int threads = 1;                            // of all streams together
  std::string precision = "f32";              // of float arithmetic: "f32", "bf16" or "f16"
  std::map<std::string, Shape> fixed_shapes;  // by input; empty leaves the model's own shapes
  bool optimize = true;                       // the runtime's own rewrites of the graph
  int streams = 1;  // calls that run at once, each on its share of the threads
  int batch = 0;    // the samples in a call that it is timed and gated at; zero for the job's
  // By dynamic input: the shapes that were verified. See compiles_for_ranges.
  std::map<std::string, ShapeRange> shape_ranges;
  bool spins = true;  // whether its threads may wait busily for the next call; not stored

  bool operator==(const Settings&) const = default;
};

// Whether the shapes are within the ranges, if there are any.
bool within_ranges(const Settings& settings, const std::map<std::string, Shape>& shapes);

// For one call on these inputs with all the threads, whatever load the settings were made for.
Settings for_one_call(Settings settings, const TensorMap& inputs);

// Calls `body` with 0 to count - 1, each on a thread of its own, and rethrows the first failure.
void as_callers(size_t count, const std::function<void(size_t)>& body);

// A step that a runtime really executes.
struct Kernel {
  std::string type;
  std::vector<std::string> names;  // its own, then those of its constants and outputs
  bool integer = false;
  double seconds = 0;  // in one call, if it was timed
};

// One call, timed.
struct Lap {
  TensorMap outputs;
  double seconds = 0;
  size_t tokens = 0;  // that a text model generated in them
};

class Session {
 public:
  explicit Session(int streams = 1) : streams_(static_cast<size_t>(streams)) {}
  virtual ~Session() = default;

  size_t streams() const { return streams_; }

  // Safe to call from several threads, for the built-in runtimes.
  virtual TensorMap run(const TensorMap& inputs) = 0;
  // Makes the calls at the same time. There are no more of them than streams.
  virtual std::vector<TensorMap> run_together(const std::vector<TensorMap>& calls);

  // Keeps inputs for time(), so that moving them is not measured.
  virtual void stage(std::vector<TensorMap> calls) { staged_ = std::move(calls); }
  // Mean seconds of `count` calls on the staged inputs from `first` on, after one warm-up call.
  // Each stream has a caller that makes them all, and the slowest caller counts.
  virtual double time(size_t first, size_t count);
  // A call whose time counts what time() counts, with no warm-up.
  virtual Lap lap(const TensorMap& inputs);

  // Frees the processor until the next request.
  virtual void pause() {}
  // Bytes that the session holds outside this process.
  virtual uint64_t memory() const { return 0; }
  // The most that it has held there.
  virtual uint64_t peak_memory() const { return 0; }
  // The most that it has held on a GPU.
  virtual uint64_t device_memory() { return 0; }

 private:
  size_t streams_;
  std::vector<TensorMap> staged_;
};

// What depends on the machine.
struct Availability {
  bool available = false;
  std::string
      version;  // with the GPU's name. An unavailable one has it if only a device is lacking
  std::string library;                  // the file that was loaded
  std::vector<std::string> precisions;  // that this processor really has
  std::string reason;                   // why it is unavailable, and the next step
  // It is fastest if so many int8 weights can share a 16-bit sum; 0 if that gains nothing.
  int int8_sum_span = 0;
};

// How a text model generates when it is timed.
struct TextTiming {
  std::string call;     // JSON with its generation config, as a package has it; may be empty
  std::string in_full;  // JSON: the arguments of `generate` for a lap; empty for those of time()
};

// A runtime that fails throws RuntimeFailure.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual std::string name() const = 0;
  virtual const RuntimeTraits& traits() const = 0;
  virtual Availability availability() = 0;
  virtual std::unique_ptr<Session> prepare(const std::filesystem::path& model,
                                           const Settings& settings) = 0;
  // `encoder` is empty for a causal model. The default runs each graph as an ordinary session.
  virtual std::unique_ptr<TextModel> open_text(const std::filesystem::path& step,
                                               const std::filesystem::path& encoder,
                                               const Settings& settings);
  // That model on trial, for one caller. It takes the samples of generation/teacher_forcing.h. A
  // run is teacher-forced, and a timed call generates as many greedy tokens as the continuation
  // has.
  virtual std::unique_ptr<Session> prepare_text(const std::filesystem::path& step,
                                                const std::filesystem::path& encoder,
                                                const Settings& settings, const TextTiming& timing);
  // What runs when the model is called on these inputs, timed over so many calls. When they are
  // timed, a step that holds a subgraph stands for all that is in it.
  virtual std::vector<Kernel> kernels(const std::filesystem::path& model, const Settings& settings,
                                      const TensorMap& inputs, size_t timed_calls) = 0;
  // The types of the model's outputs, as far as they can be inferred without running it.
  virtual std::vector<ValueInfo> infer_outputs(const std::filesystem::path& model);
};

using Runtimes = std::vector<std::shared_ptr<Runtime>>;

// Null if none has that name.
std::shared_ptr<Runtime> find_runtime(const Runtimes& runtimes, std::string_view name);

}  // namespace burnish
