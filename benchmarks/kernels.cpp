// Times each of the engine's kernels on one thread, in turns with the ceiling that binds it.
//
// The ceiling of arithmetic is the kernel set's own inner loop on operands in the first cache. That
// of bandwidth is a plain read of as many bytes. A share is the median of the paired ratios.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>

#include "burnish/base/format.h"
#include "burnish/base/hardware.h"
#include "burnish/base/random.h"
#include "burnish/engine/weights.h"

namespace burnish::engine {
namespace {

constexpr int kRounds = 21;
constexpr double kBurstSeconds = 0.004;

// `run` does so much work: multiplications, elements or bytes.
struct Job {
  std::function<void()> run;
  double work = 0;
};

double rate_of(const Job& job) {
  const auto start = std::chrono::steady_clock::now();
  for (int calls = 1;; ++calls) {
    job.run();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (taken.count() > kBurstSeconds) return calls * job.work / taken.count();
  }
}

// Each ceiling's work is what the job could do in its time.
void report(const std::string& name, const Job& job, const Job& arithmetic, const Job& bandwidth) {
  std::vector<double> rates;
  std::vector<double> shares;
  int by_bandwidth = 0;
  for (int round = 0; round < kRounds; ++round) {
    const double read = rate_of(bandwidth);
    const double computed = arithmetic.run ? rate_of(arithmetic) : read;
    by_bandwidth += read <= computed ? 1 : 0;
    shares.push_back(rates.emplace_back(rate_of(job)) / std::min(read, computed));
  }
  std::ranges::sort(rates);
  std::ranges::sort(shares);
  std::printf("| %s | %.1f | %s | %.0f%% |\n", name.c_str(), rates[kRounds / 2] / 1e9,
              2 * by_bandwidth > kRounds ? "bandwidth" : "arithmetic", 100 * shares[kRounds / 2]);
}

Job reading(const std::byte* data, size_t bytes, double work) {
  return {[=] {
            constexpr size_t kStreams = 4;
            const size_t part = bytes / kStreams;
            for (size_t at = 0; at < part; at += kCacheLine) {
              for (size_t i = 0; i < kStreams; ++i) [[maybe_unused]]
                const std::byte byte = static_cast<const volatile std::byte*>(data)[i * part + at];
            }
          },
          work};
}

struct ProductCase {
  size_t rows;
  size_t depth;
  size_t columns;
  size_t matrices;  // that it goes through in turn
};

// A span of 0 is float. The values do not change the time.
class Products {
 public:
  Products(const KernelSet& set, const ProductCase& own, int span)
      : set_(set),
        case_(own),
        panel_(span > 0 ? set.int8->panel : set.floats->panel),
        bytes_(round_up(own.columns, panel_) * own.depth * (span > 0 ? 1 : sizeof(float))),
        span_(span),
        weights_(take(own.matrices * bytes_)),
        terms_(take(3 * round_up(own.columns, panel_) * sizeof(float))),
        rows_(take(own.rows * (own.depth + kDepthUnit) * sizeof(float))),
        out_(take(own.rows * own.columns * sizeof(float))) {}

  Job job() const {
    return {[this] {
              for (size_t i = 0; i < case_.matrices; ++i) {
                const PackedMatrix matrix{case_.depth,
                                          case_.columns,
                                          panel_,
                                          weights_ + i * bytes_,
                                          span_ > 0 ? reinterpret_cast<float*>(terms_) : nullptr,
                                          span_};
                multiply(set_, matrix, rows_, case_.rows, 0, case_.columns,
                         reinterpret_cast<float*>(out_));
              }
            },
            static_cast<double>(case_.rows * case_.depth * case_.columns * case_.matrices)};
  }
  Job read() const { return reading(weights_, case_.matrices * bytes_, job().work); }

 private:
  std::byte* take(size_t bytes) {
    std::byte* data = store_.take(bytes);
    std::fill_n(reinterpret_cast<float*>(data), bytes / sizeof(float), 0.01F);
    return data;
  }

  WeightStore store_;
  const KernelSet& set_;
  ProductCase case_;
  size_t panel_;
  size_t bytes_;
  int span_;
  std::byte* weights_;
  std::byte* terms_;
  std::byte* rows_;
  std::byte* out_;
};

void time_products(const KernelSet& set) {
  for (const int span : {8, 2, 0}) {
    if (span == 8 && set.int8->best_span < 8) continue;
    const Products small =
        span > 0
            ? Products(set, {round_up(12, set.int8->tile_rows), 1024, set.int8->panel, 1}, span)
            : Products(set, {24, 128, set.floats->panel, 1}, span);
    for (const ProductCase& own : {ProductCase{1, 768, 3072, 18},
                                   {24, 384, 1536, 18},
                                   {24, 768, 3072, 18},
                                   {128, 768, 3072, 4},
                                   {128, 3072, 768, 4}}) {
      const Products products(set, own, span);
      const std::string kind = span == 0 ? "float" : span == 2 ? "int8" : "int8, coarse";
      report(strf("{} product, {} × {} × {}", kind, own.rows, own.depth, own.columns),
             products.job(), small.job(), products.read());
    }
  }
}

// Winograd's exact product, for so many tiles and channels, and all of its 36 taps.
void time_pair_products(const KernelSet& set) {
  if (!set.int8->pair_product) return;
  const size_t panel = set.int8->panel;
  constexpr size_t kMostRows = 32;
  constexpr size_t kMostChannels = 512;
  std::vector<int16_t> weights(kMostTaps * kMostChannels * kMostChannels, 1);
  std::vector<int16_t> taps(kMostTaps * (kMostRows * kMostChannels + kGroup), 1);
  std::vector<int32_t> sums(kMostTaps * kMostRows * panel);
  const auto job = [&](size_t tap_count, size_t rows, size_t depth, size_t columns) {
    return Job{[=, &weights, &taps, &sums, product = set.int8->pair_product] {
                 for (size_t column = 0; column < columns; column += panel) {
                   product({taps.data(), tap_count, rows * depth + kGroup, rows, depth / kGroup,
                            &weights[column * tap_count * depth], sums.data()});
                 }
               },
               static_cast<double>(tap_count * rows * depth * columns)};
  };
  for (const auto& [rows, channels] : {std::pair{28U, 64U}, {16U, 256U}, {4U, 512U}}) {
    const Job own = job(kMostTaps, rows, channels, channels);
    report(strf("16-bit Winograd product, {} tiles × {} channels", rows, channels), own,
           job(1, 24, 256, panel),
           reading(reinterpret_cast<const std::byte*>(weights.data()),
                   kMostTaps * channels * channels * sizeof(int16_t), own.work));
  }
}

// On a row in the first cache, beside a copy of it.
void time_rows(const FloatKernels& floats) {
  constexpr size_t kWidth = 1536;
  alignas(kCacheLine) float x[kWidth];
  alignas(kCacheLine) float y[kWidth];
  Random random(0);
  std::ranges::generate(x, [&] { return static_cast<float>(random.normal()); });
  const auto repeated = [](const std::function<void()>& run) {
    constexpr int kTimes = 64;
    return Job{[run] {
                 for (int i = 0; i < kTimes; ++i) run();
               },
               kTimes * kWidth};
  };
  const auto row = [&](const char* name, const std::function<void()>& run) {
    report(name, repeated(run), {}, repeated([&] { std::memcpy(y, x, sizeof x); }));
  };
  row("add", [&] { floats.add(x, 1, x, 1, y, kWidth); });
  row("layer norm", [&] { floats.normalize(x, x, x, 1e-5F, y, kWidth); });
  row("quantize", [&] { floats.quantize(x, kWidth, 128, 1e-25F, reinterpret_cast<uint8_t*>(y)); });
  row("GELU", [&] { floats.activate(Activation::gelu, x, y, kWidth); });
  const float* lines[] = {x, x, x};
  row("depthwise 3 × 3", [&] {
    for (int half = 0; half < 2; ++half)
      floats.maps.slide({lines, 3, 3, kGroup, kGroup, x, x, kWidth / kGroup / 2, y});
  });
  row("hard-swish and round", [&] {
    floats.maps.finish({x, 64, kWidth / 64, 64, {}, Bend::hard_swish, 0, 0, {x, 1}, 2, y, 64});
  });
  row("softmax",
      [&] { floats.softmax({x, kWidth / floats.panel, floats.panel, 1, nullptr, nullptr, y}); });
}

}  // namespace
}  // namespace burnish::engine

int main() {
  using namespace burnish::engine;
  try {
    const KernelSet& set = best_kernel_set();
    std::puts(
        burnish::strf("{}, with the kernels {}.\n", burnish::this_hardware().processor, set.name)
            .c_str());
    std::puts(
        "| Kernel | 10⁹ multiplications or elements a second | Ceiling | Share of it "
        "|\n|---|---:|---|---:|");
    time_products(set);
    time_pair_products(set);
    time_rows(*set.floats);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
