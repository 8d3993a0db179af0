#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/cost/model_cost.h"
#include "burnish/ir/tensor.h"

// The kinds of value that options take, as people type them.

namespace burnish::cli {

// Which of Python's values are parsed as if they were typed. The others are converted.
enum class Parses { none, strings, all };
// In a file of options, a relative path starts from the file's folder. A model may be a path.
enum class Refers { to_nothing, to_path, to_model };

struct KindTraits {
  std::string_view wanted;  // from Python, for the error when it gives something else
  Parses parses = Parses::none;
  Refers refers = Refers::to_nothing;
};

template <typename Value>
struct Kind {
  // Throws an InputError that names `option`.
  Value (*parse)(std::string_view option, std::string_view text);
  KindTraits traits;
};

extern const Kind<bool> kSwitch;
extern const Kind<int> kWhole, kWholes;
extern const Kind<uint64_t> kSeed;
extern const Kind<double> kNumber;                // "0.5" or "1/255"
extern const Kind<std::vector<double>> kNumbers;  // "0.5" or "0.485,0.456,0.406"
extern const Kind<Shape> kSizes;                  // "224" or "256x192"
extern const Kind<double> kShare;                 // "1%" or "0.01", but not "1"
extern const Kind<double> kRatio;                 // "1.5" or "1.5x"
extern const Kind<double> kDuration;              // "90", "90s", "10m" or "1h", in seconds
extern const Kind<double> kLatency;               // "50ms" or "0.05s", in seconds, but not "50"
extern const Kind<uint64_t> kBytes;               // "5GB", "500MB" or "0"
extern const Kind<std::string> kName, kNames, kMetric, kModel;
extern const Kind<fs::path> kPath, kFileName;
extern const Kind<std::pair<std::string, Shape>> kNamedShape;  // "NAME=1x3x224x224"
extern const Kind<std::pair<std::string, Widths>> kLayerBits;  // "first=8" or "first=8x4"
extern const Kind<std::pair<std::string, fs::path>> kLibrary;  // "RUNTIME=PATH"

std::vector<std::string_view> split_at_commas(std::string_view text);

}  // namespace burnish::cli
