#include "burnish/runtime/runtime.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <latch>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/runtime/decoder.h"
#include "burnish/runtime/text_sessions.h"

namespace burnish {

std::shared_ptr<Runtime> find_runtime(const Runtimes& runtimes, std::string_view name) {
  const auto found = std::ranges::find(runtimes, name, &Runtime::name);
  return found == runtimes.end() ? nullptr : *found;
}

bool within_ranges(const Settings& settings, const std::map<std::string, Shape>& shapes) {
  return std::ranges::all_of(settings.shape_ranges, [&](const auto& input) {
    const auto shape = shapes.find(input.first);
    return shape != shapes.end() &&
           std::ranges::equal(input.second.least, shape->second, std::less_equal()) &&
           std::ranges::equal(shape->second, input.second.most, std::less_equal());
  });
}

Settings for_one_call(Settings settings, const TensorMap& inputs) {
  settings.streams = 1;
  for (auto& [name, shape] : settings.fixed_shapes) shape = inputs.at(name).shape();
  return settings;
}

void as_callers(size_t count, const std::function<void(size_t)>& body) {
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < count; ++i) others.push_back(std::async(std::launch::async, body, i));
  if (count > 0) body(0);
  for (std::future<void>& other : others) other.get();
}

std::vector<TensorMap> Session::run_together(const std::vector<TensorMap>& calls) {
  std::vector<TensorMap> outputs(calls.size());
  as_callers(calls.size(), [&](size_t i) { outputs[i] = run(calls[i]); });
  return outputs;
}

double Session::time(size_t first, size_t count) {
  if (staged_.empty() || count == 0) throw InternalError("there are no calls to time.");
  std::vector<std::chrono::duration<double>> elapsed(streams_);
  std::latch warm(static_cast<ptrdiff_t>(streams_));
  as_callers(streams_, [&](size_t caller) {
    try {
      run(staged_[(first + staged_.size() - 1) % staged_.size()]);
    } catch (...) {
      warm.count_down();
      throw;
    }
    warm.arrive_and_wait();
    const auto start = std::chrono::steady_clock::now();
    for (size_t i = 0; i < count; ++i)
      run(staged_[(first + (caller + i) % count) % staged_.size()]);
    elapsed[caller] = std::chrono::steady_clock::now() - start;
  });
  return std::ranges::max(elapsed).count() / static_cast<double>(count);
}

Lap Session::lap(const TensorMap& inputs) {
  const auto start = std::chrono::steady_clock::now();
  Lap lap{run(inputs)};
  lap.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return lap;
}

std::unique_ptr<TextModel> Runtime::open_text(const std::filesystem::path& step,
                                              const std::filesystem::path& encoder,
                                              const Settings& settings) {
  return text_model_of(open_graphs(*this, step, encoder, settings));
}

std::unique_ptr<Session> Runtime::prepare_text(const std::filesystem::path& step,
                                               const std::filesystem::path& encoder,
                                               const Settings& settings, const TextTiming& timing) {
  return trial_session(open_text(step, encoder, settings), timing);
}

std::vector<ValueInfo> Runtime::infer_outputs(const std::filesystem::path& /*model*/) {
  throw RuntimeFailure(strf("{} does not infer types.", name()));
}

}  // namespace burnish
