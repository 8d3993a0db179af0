#include "burnish/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"
#include "burnish/measure/text.h"
#include "burnish/search/recipe.h"
#include "burnish/search/trial/sessions.h"

namespace burnish {
namespace {

constexpr size_t kRoundsInAPass = 10;
// A longer call gains nothing from one before it.
constexpr double kLongestWarmUp = 0.25;

struct Entrant {
  BenchRow* row;
  std::unique_ptr<Session> session;
  std::vector<double> seconds;  // of each call
  std::vector<double> work;     // its tokens, or 1
  std::shared_ptr<Spool> outputs = std::make_shared<Spool>();
};

// Returns whether `work` ended without a failure of the row's runtime.
bool attempt(BenchRow& row, const std::function<void()>& work) {
  if (!row.skipped.empty()) return false;
  try {
    work();
  } catch (const RuntimeFailure& failure) {
    row.skipped = excuse(failure);
  }
  return row.skipped.empty();
}

std::unique_ptr<Session> open_row(const Trial& trial, BenchRow& row, const Calls& calls) {
  const Job& job = trial.trials.job();
  Candidate& version = row.version;
  Runtime& runtime = trial.trials.runtime(version.runtime);
  const TensorMap inputs = job.data.feed(calls.front());
  const bool is_ours = !version.files.empty() && version.runtime != job.source_runtime().name();
  if (runtime.traits().compiles_for_ranges) {
    version.settings.shape_ranges = shape_ranges(job.data, calls.front());
  } else if (is_ours && !job.data.shapes_vary() && !job.generation()) {
    version.settings.fixed_shapes = job.data.shapes(calls.front());
  }
  auto session = open_session(job, runtime, version);
  // The first call builds kernels and fills caches.
  session->run(inputs);
  session->pause();
  if (is_ours && runtime.traits().on_gpu) require_placement(runtime, version, inputs);
  return session;
}

Burst burst_of(const Trial& trial, Entrant& entrant, const Calls& calls, size_t rounds) {
  return [&, rounds](size_t round, size_t /*count*/) {
    const Dataset& data = trial.trials.job().data;
    const size_t first = round % rounds * calls.size() / rounds;
    const size_t end = (round % rounds + 1) * calls.size() / rounds;
    attempt(*entrant.row, [&] {
      const bool is_short = entrant.seconds.empty() ? !trial.trials.job().generation()
                                                    : entrant.seconds.back() < kLongestWarmUp;
      if (is_short) entrant.session->run(data.feed(calls[first]));
      for (size_t i = first; i < end; ++i) {
        const Lap lap = entrant.session->lap(data.feed(calls[i]));
        entrant.seconds.push_back(lap.seconds);
        entrant.work.push_back(static_cast<double>(std::max<size_t>(lap.tokens, 1)));
        if (round < rounds) entrant.outputs->append(lap.outputs);
      }
      entrant.session->pause();
    });
    return 0.0;
  };
}

void read_times(const Trial& trial, const Entrant& entrant, const Entrant& source) {
  BenchRow& row = *entrant.row;
  row.seconds = median_with_interval(entrant.seconds);
  row.latency = latency_of(row.batch, entrant.seconds);
  const auto by_work = [](const Entrant& own) {
    Laps laps = own.seconds;
    for (size_t i = 0; i < laps.size(); ++i) laps[i] /= own.work[i];
    return laps;
  };
  row.speedup = speedup(by_work(source), by_work(entrant));
  if (trial.trials.job().generation()) {
    row.tokens_per_second = std::reduce(entrant.work.begin(), entrant.work.end()) /
                            std::reduce(entrant.seconds.begin(), entrant.seconds.end());
  }
  if (!row.version.files.empty()) row.host_bytes = entrant.session->peak_memory();
  row.device_bytes = entrant.session->device_memory();
}

void read_answers(const Trial& trial, const Entrant& entrant, const Entrant& source,
                  const Calls& calls) {
  const Dataset& data = trial.trials.job().data;
  Metric metric = trial.trials.testbed().gate->rules().metric;
  metric.trusts_labels = true;
  BenchRow& row = *entrant.row;
  Tally tally(metric, data, row.version.loses);
  std::vector<int64_t> answers;
  std::vector<int64_t> labels;
  double positions = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    const TensorMap outputs = entrant.outputs->get(i);
    const TensorMap expected = source.outputs->get(i);
    if (const std::string fault = compare(outputs, expected, metric).fault; !fault.empty())
      throw RuntimeFailure("its answers are broken: " + fault);
    tally.add(outputs, expected, calls[i]);
    if (metric.outputs.contains(kRegret)) {
      for (const Tensor& sample : split_samples(expected.at(kRegret), calls[i])) {
        for (const float regret : sample.to_floats()) positions += std::isnan(regret) ? 0 : 1;
      }
    }
    if (!metric.scores) continue;
    const std::string& name = metric.scores->output;
    for (const auto& [output, label] :
         measured_samples(metric, name, outputs.at(name), data, calls[i])) {
      const auto own = answers_of(output, *metric.scores);
      const auto labelled = std::ranges::count_if(label, [](int64_t value) { return value >= 0; });
      positions += static_cast<double>(labelled > 0 ? labelled : std::ssize(own));
      if (!trial.scores_labels || label.empty()) continue;
      std::ranges::copy(own, std::back_inserter(answers));
      std::ranges::copy(label, std::back_inserter(labels));
    }
  }
  const Reading reading = tally.read(1, calls.size());
  if (reading.changed_answers && positions > 0)
    row.agreement = 1 - static_cast<double>(*reading.changed_answers) / positions;
  if (!metric.scores || metric.task) row.drop = reading.drop.value;
  row.scores = score_classes(answers, labels);
}

// The first entrant is the source.
void hold_heat(const Trial& trial, std::vector<Entrant>& entrants, const Calls& calls) {
  const Job& job = trial.trials.job();
  const size_t rounds = std::min(kRoundsInAPass, calls.size());
  std::vector<Burst> bursts;
  for (Entrant& entrant : entrants) bursts.push_back(burst_of(trial, entrant, calls, rounds));
  Random random(job.options.seed);
  race(bursts, trial.passes * rounds, 1, random, job.watch,
       strf("Measuring at batch {}", calls.front().rows));
  const int threads = trial.trials.testbed().settings.threads;
  if (job.watch.machine_is_busy(std::min(threads, trial.trials.result().hardware.cores))) {
    trial.trials.note(
        "The machine was busy with other work, so the times are too noisy to compare. "
        "Run it again on a quiet one.");
  }
  const Entrant& source = entrants.front();
  for (const Entrant& entrant : entrants) {
    attempt(*entrant.row, [&] {
      if (!source.row->skipped.empty()) throw RuntimeFailure("the source fails at this batch size");
      read_times(trial, entrant, source);
      read_answers(trial, entrant, source, calls);
    });
  }
}

// Nothing if the model takes no such batch, and the rows then say so.
Calls calls_at(const Trial& trial, size_t batch, std::vector<BenchRow>& rows) {
  const Dataset& data = trial.trials.job().data;
  for (BenchRow& row : rows) row.batch = batch;
  try {
    return data.calls(trial.samples, data.batch(static_cast<int>(batch)));
  } catch (const InputError& refusal) {
    for (BenchRow& row : rows) row.skipped = first_line(refusal.what());
    return {};
  }
}

}  // namespace

void weigh_runners(const Trial& trial, size_t batch, std::vector<BenchRow>& rows) {
  const Calls calls = calls_at(trial, batch, rows);
  for (BenchRow& row : rows) {
    if (!row.version.files.empty()) continue;
    attempt(row, [&] {
      const auto session = open_row(trial, row, calls);
      row.host_bytes =
          peak_memory_during([&] { session->run(trial.trials.job().data.feed(calls.front())); });
    });
  }
}

void measure_rows(const Trial& trial, size_t batch, std::vector<BenchRow>& rows) {
  const Calls calls = calls_at(trial, batch, rows);
  Watch& watch = trial.trials.job().watch;
  const uint64_t most_memory = available_memory() / 2;
  // Rows that do not fit in memory together are measured in heats, each beside the source.
  for (size_t next = 1; next < std::max<size_t>(rows.size(), 2);) {
    std::vector<Entrant> entrants;
    uint64_t held = 0;
    const auto enter = [&](BenchRow& row) {
      if (!row.skipped.empty()) return;
      watch.each("Loading " + title_of(row.version), 1, [&](size_t) {
        attempt(row, [&] {
          entrants.push_back({&row, open_row(trial, row, calls)});
          held += entrants.back().session->memory();
        });
      });
    };
    enter(rows.front());
    if (entrants.empty()) break;
    do {
      if (next < rows.size()) enter(rows[next]);
    } while (++next < rows.size() && held < most_memory);
    hold_heat(trial, entrants, calls);
  }
  for (BenchRow& row : rows) {
    if (row.skipped.empty() && row.latency.calls == 0)
      row.skipped = "the source fails at this batch size";
  }
}

}  // namespace burnish
