#include "burnish/backends/onnxruntime/api.h"

#include <cstdlib>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::ort {
namespace {

// The oldest table that has every function that we call.
constexpr uint32_t kApiVersion = 24;

SharedLibrary load_without_telemetry(const fs::path& library) {
  if (!std::getenv("ORT_DISABLE_TELEMETRY")) setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  return {{"onnxruntime", "onnxruntime/capi", "libonnxruntime.so"}, library};
}

// Drops "Load model from PATH failed:" and "FILE.cc:LINE SIGNATURE", which help no user.
std::string without_locations(std::string message) {
  if (const size_t end = message.find(" failed:");
      message.starts_with("Load model from") && end != std::string::npos) {
    message.erase(0, end + 8);
  }
  const size_t start = message.find("/onnxruntime_src/");
  const size_t end = message.find(") ", start);
  if (end != std::string::npos) message.erase(start, end + 2 - start);
  message.erase(message.find_last_not_of(" \n") + 1);
  return message;
}

}  // namespace

Api::Api(const fs::path& library) : library_(load_without_telemetry(library)) {
  const OrtApiBase* base = library_.symbol<decltype(OrtGetApiBase)>("OrtGetApiBase")();
  version_ = base->GetVersionString();
  api_ = base->GetApi(kApiVersion);
  if (!api_) {
    throw RuntimeFailure(
        strf("onnxruntime {} is too old.\nInstall 1.{} or later.", version_, kApiVersion));
  }
  environment_ = get<OrtEnv*>(api_->CreateEnv, ORT_LOGGING_LEVEL_FATAL, "burnish");
  check(api_->DisableTelemetryEvents(environment_));
  host_memory_ = {
      get<OrtMemoryInfo*>(api_->CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault),
      api_->ReleaseMemoryInfo};
}

void Api::check(OrtStatus* status) const {
  if (!status) return;
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  throw RuntimeFailure("onnxruntime: " + without_locations(api_->GetErrorMessage(status)));
}

}  // namespace burnish::ort
