// A decoder, for transformers' loop to call.

#include <exception>

#include "burnish/api/package.h"
#include "burnish/runtime/feed.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// burnish._core.Decoder
struct DecoderHandle {
  std::shared_ptr<Session> session;
  std::vector<ValueInfo> inputs;
  // What the engine threw through Python, which would not know it again.
  std::shared_ptr<std::exception_ptr> failure = std::make_shared<std::exception_ptr>();
};

nb::dict run_step(const DecoderHandle& decoder, const nb::dict& arrays) {
  const TensorMap inputs = to_tensors(arrays);
  TensorMap outputs;
  try {
    const nb::gil_scoped_release released;
    outputs = decoder.session->run(checked_feed(decoder.inputs, inputs));
  } catch (...) {
    *decoder.failure = std::current_exception();
    throw;
  }
  return to_arrays(outputs, /*writable=*/true);
}

DecoderHandle decoder_of(const Package& package) {
  const nb::gil_scoped_release released;
  return {open_decoder(package), package.inputs()};
}

}  // namespace

Generation to_generation(nb::handle generation) {
  const Held held = hold(nb::borrow(generation));
  const std::vector<ValueInfo> inputs = to_infos(generation.attr("inputs"));
  const auto continued = [held](const std::vector<size_t>& prompts, uint64_t seed) {
    return in_python(
        [&] { return nb::cast<SampleSource>(held->attr("continued")(prompts, seed)).samples; });
  };
  const auto generate = [held, inputs](Session& session, const TensorMap& call, bool in_full) {
    // Python drops the handle before the session goes.
    const DecoderHandle decoder{{&session, [](Session*) {}}, inputs};
    try {
      return in_python([&] {
        const nb::object timed =
            held->attr("generate")(DecoderHandle(decoder), to_arrays(call, false), in_full);
        return Lap{{}, nb::cast<double>(timed[0]), nb::cast<size_t>(timed[1])};
      });
    } catch (...) {
      if (*decoder.failure) std::rethrow_exception(*decoder.failure);
      throw;
    }
  };
  return {inputs, continued, generate};
}

void bind_generation(nb::module_& module) {
  nb::class_<DecoderHandle>(module, "Decoder").def("run", run_step);
  module.def("open_decoder", decoder_of, nb::arg("package"), nb::keep_alive<0, 1>());
}

}  // namespace burnish::python
