// The decoding loop, the tokenizer, and a decoder for transformers' loop to call.

#include <chrono>

#include "burnish/api/generate_text.h"
#include "burnish/api/transcribe.h"
#include "burnish/base/format.h"
#include "burnish/generation/plan.h"
#include "burnish/runtime/feed.h"
#include "burnish/runtime/generation_config.h"
#include "burnish/runtime/text_sessions.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// burnish._core.Decoder
struct DecoderHandle {
  std::shared_ptr<Session> session;
  std::vector<ValueInfo> inputs;
};

nb::dict run_step(const DecoderHandle& decoder, const nb::dict& arrays) {
  const TensorMap inputs = to_tensors(arrays);
  return to_arrays(
      without_gil([&] { return decoder.session->run(checked_feed(decoder.inputs, inputs)); }),
      /*writable=*/true);
}

DecoderHandle decoder_of(const Package& package, bool full_logits) {
  const nb::gil_scoped_release released;
  return {sequence_session(open_decoder(package, full_logits ? Logits::full : Logits::usual)),
          package.inputs()};
}

GenerationConfig config_with(const Package& package, const std::string& arguments) {
  require_generation(package.state());
  return read_generation_config(package.state().call.json, Json::parse(arguments));
}

// burnish._core.Loop
struct LoopHandle {
  std::shared_ptr<Generating> call;
};

LoopHandle start_loop(const Package& package, nb::handle prompts, const std::string& arguments,
                      bool is_text, bool full_logits, nb::handle exponentials) {
  GenerationConfig config = config_with(package, arguments);
  if (!config.lacking.empty()) throw InternalError("the loop lacks a setting that it was given.");
  config.options.full_logits = full_logits;
  const TensorMap inputs =
      nb::isinstance<nb::dict>(prompts)
          ? to_tensors(nb::borrow<nb::dict>(prompts))
          : padded_prompts(package, nb::cast<std::vector<Tokens>>(prompts), config.options);
  LoopHooks hooks;
  if (!exponentials.is_none()) {
    hooks.exponentials = [held = hold(nb::borrow(exponentials))](const Shape& shape) {
      const nb::gil_scoped_acquire acquired;
      nb::dict arrays;
      arrays["draws"] = (*held)(shape);
      return to_tensors(arrays).at("draws");
    };
  }
  return {std::make_shared<Generating>(start_generating(
      package, inputs, config.options, is_text ? kUsualNewTokensOfText : kUsualNewTokens, hooks))};
}

// Waiting for the GIL in every step could take longer than the step.
void finish_loop(const LoopHandle& handle) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kBetweenChecks(100);
  const nb::gil_scoped_release released;
  for (auto checked = Clock::now(); handle.call->loop->step();) {
    if (Clock::now() - checked < kBetweenChecks) continue;
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    checked = Clock::now();
  }
}

nb::tuple step_loop(const LoopHandle& handle) {
  DecodingLoop& loop = *handle.call->loop;
  const bool goes_on = without_gil([&] { return loop.step(); });
  return nb::make_tuple(Tokens(loop.newest().begin(), loop.newest().end()), goes_on);
}

std::vector<Tokens> new_tokens(const LoopHandle& handle) {
  std::vector<Tokens> all;
  for (Continuation& own : handle.call->loop->continuations()) all.push_back(std::move(own.tokens));
  return all;
}

class PythonTokenizer final : public Tokenizer {
 public:
  explicit PythonTokenizer(nb::object twin) : twin_(hold(std::move(twin))) {}

  Tokens encode(const std::string& text, bool chat) override {
    return in_python([&] {
      const nb::object prompt =
          nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "surrogateescape");
      return nb::cast<Tokens>(twin_->attr("encode")(prompt, chat));
    });
  }
  std::string spell(const Tokens& tokens) override {
    return in_python([&] { return nb::cast<std::string>(twin_->attr("spell")(tokens)); });
  }
  Reader reader(const Tokens& before) override {
    const Held read = in_python([&] { return hold(twin_->attr("reader")(before)); });
    return [read](const Tokens& tokens, bool is_last) {
      return in_python([&] { return nb::cast<std::string>((*read)(tokens, is_last)); });
    };
  }

 private:
  Held twin_;
};

class PythonDecoder final : public Decoder {
 public:
  explicit PythonDecoder(nb::object twin) : twin_(hold(std::move(twin))) {}

  Tensor begin(const TensorMap& prompts) override {
    return in_python([&] { return logits_in(twin_->attr("begin")(to_arrays(prompts, false))); });
  }
  Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) override {
    return in_python([&] {
      return logits_in(twin_->attr("advance")(std::vector(parents.begin(), parents.end()),
                                              Tokens(tokens.begin(), tokens.end())));
    });
  }

 private:
  static Tensor logits_in(const nb::object& array) {
    nb::dict arrays;
    arrays[kLogits] = array;
    return to_tensors(arrays).at(kLogits);
  }

  Held twin_;
};

std::string transcribe_arrays(const Package& package, const nb::dict& arrays,
                              const std::string& language, const std::string& task, bool timestamps,
                              const std::string& arguments, nb::object twin) {
  const Json given = Json::parse(arguments);
  for (const auto& item : given.items()) {
    if (!is_speech_setting(item.key())) continue;
    throw InputError(
        strf("transcribe does not take {}.\nGive language, task or timestamps.", item.key()));
  }
  const auto check_signals = [] {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  const TranscribeOptions options{
      transcribing_options(read_generation_config(package.state().call.json, given)), language,
      task, timestamps, check_signals};
  const Tensor features = to_tensors(arrays).at("features");
  PythonTokenizer tokenizer(std::move(twin));
  return without_gil([&] { return transcribe(package, features, options, tokenizer).dump(); });
}

}  // namespace

std::shared_ptr<Tokenizer> to_tokenizer(nb::object tokenizer) {
  return std::make_shared<PythonTokenizer>(std::move(tokenizer));
}

Generation to_generation(nb::handle generation) {
  const auto decoder = [held = hold(nb::borrow(generation))] {
    return in_python([&] { return std::make_unique<PythonDecoder>(held->attr("decoder")()); });
  };
  return {to_infos(generation.attr("inputs")), decoder,
          nb::cast<std::string>(generation.attr("in_full"))};
}

void bind_generation(nb::module_& module) {
  nb::class_<DecoderHandle>(module, "Decoder").def("run", run_step);
  nb::class_<LoopHandle>(module, "Loop")
      .def("prompts", [](const LoopHandle& own) { return to_arrays(own.call->prompts, false); })
      .def("max_new_tokens", [](const LoopHandle& own) { return own.call->max_new_tokens; })
      .def("step", step_loop)
      .def("finish", finish_loop)
      .def("new_tokens", new_tokens);
  module.def("open_decoder", decoder_of, nb::arg("package"), nb::arg("full_logits"));
  module.def("lacking_settings", [](const Package& package, const std::string& arguments) {
    return config_with(package, arguments).lacking;
  });
  module.def("start_loop", start_loop, nb::arg("package"), nb::arg("prompts"), nb::arg("arguments"),
             nb::arg("is_text"), nb::arg("full_logits"), nb::arg("exponentials").none());
  module.def("transcribe", transcribe_arrays);
  module.def("sound_window",
             [](const Package& package) { return transcriber_of(package, {}).window(); });
  module.def("side_files", [](const Package& package) { return package.state().side_files; });
}

}  // namespace burnish::python
