#include "burnish/api/data_options.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "burnish/api/model_files.h"
#include "burnish/base/format.h"
#include "burnish/runtime/json.h"

namespace burnish {
namespace {

constexpr int64_t kLargestImage = 16'384;
constexpr const char* kPreprocessing = "preprocessing.json";

void require(bool condition, std::string_view option, const Json& value, std::string_view wanted) {
  if (condition) return;
  throw InputError(strf("--{} is {}.\nGive {}.", option,
                        value.dump(-1, ' ', false, Json::error_handler_t::replace), wanted));
}

bool is_per_channel(const std::vector<double>& values, double above) {
  return (values.size() <= 1 || values.size() == 3) &&
         std::ranges::all_of(values, [&](double x) { return std::isfinite(x) && x > above; });
}

fs::path tokenizer_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? path / "tokenizer.json" : path;
}

// Sorted, so that the same options give the same file.
std::map<std::string, Json> given_values(const DataOptions& options) {
  std::map<std::string, Json> json;
  if (const auto& size = options.image_size; !size.empty()) {
    json["image_size"] = {size.front(), size.back()};
  }
  if (options.resize) json["resize"] = *options.resize;
  if (!options.mean.empty()) json["mean"] = options.mean;
  if (!options.std.empty()) json["std"] = options.std;
  if (options.scale) json["scale"] = *options.scale;
  if (!options.interpolation.empty()) json["interpolation"] = options.interpolation;
  if (options.bgr) json["bgr"] = *options.bgr;
  if (options.max_length) json["max_length"] = *options.max_length;
  if (!options.task.empty()) json["task"] = options.task;
  if (!options.query_prompt.empty()) json["query_prompt"] = options.query_prompt;
  if (!options.passage_prompt.empty()) json["passage_prompt"] = options.passage_prompt;
  return json;
}

}  // namespace

void check_data_options(const DataOptions& options) {
  const auto is_side = [](int64_t size) { return size > 0 && size <= kLargestImage; };
  require(options.image_size.size() <= 2 && std::ranges::all_of(options.image_size, is_side),
          "image-size", options.image_size,
          strf("one size, or a height and a width, from 1 to {}", kLargestImage));
  const int resize = options.resize.value_or(0);
  require(resize == 0 || is_side(resize), "resize", resize,
          "the short side before the crop, or 0 for no crop");
  require(is_per_channel(options.mean, -INFINITY), "mean", options.mean, "1 or 3 numbers");
  require(is_per_channel(options.std, 0), "std", options.std, "1 or 3 numbers above 0");
  const double scale = options.scale.value_or(1);
  require(is_per_channel({scale}, 0), "scale", scale, "a number above 0");
  const std::vector<std::string> filters = {"nearest", "bilinear", "bicubic", "lanczos"};
  require(options.interpolation.empty() || std::ranges::count(filters, options.interpolation) > 0,
          "interpolation", options.interpolation, "one of " + join(filters));
  const int max_length = options.max_length.value_or(1);
  require(max_length > 0, "max-length", max_length, "1 token or more");
  require(options.text_columns.size() <= 2, "text-column", options.text_columns,
          "one column, or two for pairs of sentences");
  if (!options.classes.empty()) File::open(options.classes);
  if (!options.tokenizer.empty()) File::open(tokenizer_file(options.tokenizer));
}

SideFiles with_data_options(SideFiles files, const DataOptions& options, ScratchFolder& scratch) {
  check_data_options(options);
  if (!options.classes.empty()) files["classes.txt"] = options.classes;
  if (!options.tokenizer.empty())
    files = portable(with_tokenizer(std::move(files), tokenizer_file(options.tokenizer)), scratch);
  auto values = given_values(options);
  if (values.empty()) return files;
  if (files.contains(kPreprocessing)) {
    const auto stored = Json::parse(read_file(files[kPreprocessing]), nullptr, false);
    if (stored.is_object()) values.merge(stored.get<decltype(values)>());
  }
  files[kPreprocessing] = scratch.new_path(".json");
  write_file(files[kPreprocessing],
             Json(values).dump(-1, ' ', false, Json::error_handler_t::replace));
  return files;
}

}  // namespace burnish
