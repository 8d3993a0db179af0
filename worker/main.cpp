// burnish-worker PARENT_PID RUNTIME LIBRARY: serves one runtime to its parent (runtime/proxy.cpp).

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/process.h"
#include "burnish/base/space.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/runtime/channel.h"

namespace burnish {
namespace {

// A runtime writes its rewritten model and its profile into the temporary folder, and does not say
// why a write failed. The files are gone by then, so the room for them is what tells.
std::vector<Kernel> kernels_of(Runtime& runtime, const fs::path& model, const Settings& settings,
                               const Message& request) {
  constexpr uint64_t kProfileBytes = uint64_t{16} << 20;
  constexpr uint64_t kCopies = 2;
  try {
    return runtime.kernels(model, settings, request.tensors.at(0), request.body.at("count"));
  } catch (const std::exception&) {
    require_scratch_room(kCopies * weight_bytes(read_onnx(model).graph) + kProfileBytes);
    throw;
  }
}

Json failure_json(const std::exception& error) {
  std::string message = error.what();
  const bool is_full = mentions_full_disk(message);
  if (is_full && message.find('\n') == std::string::npos)
    message += "\nMake free space there. TMPDIR moves scratch files.";
  return {{"error", message}, {"disk_full", is_full}};
}

struct Loaded {
  std::unique_ptr<Session> session;
  std::unique_ptr<TextModel> text;
  std::map<size_t, std::unique_ptr<Decoder>> decoders;
};

void load(Runtime& runtime, const fs::path& model, const Settings& settings, const Json& body,
          Loaded& loaded) {
  const fs::path encoder = body.value("encoder", "");
  if (body.at("do") == "open text") {
    loaded.text = runtime.open_text(model, encoder, settings);
  } else if (body.at("do") == "prepare text") {
    loaded.session =
        runtime.prepare_text(model, encoder, settings, {body.at("call"), body.at("in_full")});
  } else {
    loaded.session = runtime.prepare(model, settings);
  }
}

Tensor decode(Loaded& loaded, const Message& request) {
  const Json& body = request.body;
  if (!loaded.text) throw InternalError("the worker has no text model.");
  for (const Json& number : body.at("closed")) loaded.decoders.erase(number.get<size_t>());
  const auto number = body.at("decoder").get<size_t>();
  if (body.at("do") == "advance") {
    return loaded.decoders.at(number)->advance(body.at("parents").get<std::vector<size_t>>(),
                                               body.at("tokens").get<std::vector<int64_t>>());
  }
  std::unique_ptr<Decoder>& decoder = loaded.decoders[number];
  if (!decoder) decoder = loaded.text->decoder(body.at("full") ? Logits::full : Logits::usual);
  return decoder->begin(request.tensors.at(0));
}

Message answer(Runtime& runtime, Loaded& loaded, Message request) {
  const Json& body = request.body;
  const auto verb = body.at("do").get<std::string>();
  if (verb == "availability") return {runtime.availability()};

  if (body.contains("model")) {
    const fs::path model = body.at("model").get<std::string>();
    auto settings = body.at("settings").get<Settings>();
    settings.spins = body.at("spins");
    if (verb == "infer") return {{{"outputs", runtime.infer_outputs(model)}}};
    if (verb == "kernels") return {{{"kernels", kernels_of(runtime, model, settings, request)}}};
    load(runtime, model, settings, body, loaded);
    return {Json::object()};
  }

  if (body.contains("decoder")) return {Json::object(), {{{kLogits, decode(loaded, request)}}}};

  Session* session = loaded.session.get();
  if (!session) throw InternalError("the worker has no model.");
  if (verb == "run") return {Json::object(), session->run_together(request.tensors)};
  if (verb == "time") return {{{"seconds", session->time(body.at("first"), body.at("count"))}}};
  if (verb == "memory") return {{{"bytes", session->device_memory()}}};
  if (verb == "lap") {
    Lap lap = session->lap(request.tensors.at(0));
    return {{{"seconds", lap.seconds}, {"tokens", lap.tokens}}, {std::move(lap.outputs)}};
  }
  session->stage(std::move(request.tensors));
  return {Json::object()};
}

void serve(const std::string& name, const fs::path& library) {
  const auto runtime = make_runtime(name, {{std::string(traits_of(name).library), library}});
  Loaded loaded;
  while (auto request = receive_message(kChildSocket)) {
    Message reply;
    try {
      reply = answer(*runtime, loaded, std::move(*request));
    } catch (const std::exception& error) {
      reply.body = failure_json(error);
    }
    if (!send_message(kChildSocket, reply)) break;
  }
}

}  // namespace
}  // namespace burnish

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("burnish-worker is started by Burnish. Run `burnish --help`.\n", stderr);
    return 2;
  }
  // The parent may have died before the signal was set.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != std::strtol(argv[1], nullptr, 10)) return 1;
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  // A write beyond `ulimit -f` then fails, and is not taken for a crash.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    burnish::serve(argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
  return 0;
}
