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
#include "burnish/runtime/channel.h"

namespace burnish {
namespace {

Message answer(Runtime& runtime, std::unique_ptr<Session>& session, Message request) {
  const Json& body = request.body;
  const auto verb = body.at("do").get<std::string>();
  if (verb == "availability") return {runtime.availability()};

  if (body.contains("model")) {
    const fs::path model = body.at("model").get<std::string>();
    const auto settings = body.at("settings").get<Settings>();
    if (verb == "infer") return {{{"outputs", runtime.infer_outputs(model)}}};
    if (verb == "kernels") {
      return {
          {{"kernels", runtime.kernels(model, settings, request.tensors.at(0), body.at("count"))}}};
    }
    session = verb == "decode"
                  ? runtime.prepare_decoder(model, body.at("encoder").get<std::string>(), settings)
                  : runtime.prepare(model, settings);
    return {Json::object()};
  }

  if (!session) throw InternalError("the worker has no model.");
  if (verb == "run") return {Json::object(), session->run_together(request.tensors)};
  if (verb == "time") return {{{"seconds", session->time(body.at("first"), body.at("count"))}}};
  if (verb == "memory") return {{{"bytes", session->device_memory()}}};
  if (verb == "lap") {
    Lap lap = session->lap(request.tensors.at(0));
    return {{{"seconds", lap.seconds}}, {std::move(lap.outputs)}};
  }
  session->stage(std::move(request.tensors));
  return {Json::object()};
}

void serve(const std::string& name, const fs::path& library) {
  const auto runtime = make_runtime(name, {{library_of(name), library}});
  std::unique_ptr<Session> session;
  while (auto request = receive_message(kChildSocket)) {
    Message reply;
    try {
      reply = answer(*runtime, session, std::move(*request));
    } catch (const std::exception& error) {
      reply.body = {{"error", error.what()}};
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
  try {
    burnish::serve(argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
  return 0;
}
