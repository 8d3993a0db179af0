#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "burnish/formats/xla/builder.h"

namespace burnish::xla {

// Recognizes activation functions by their values. GELU alone has many spellings, among them a
// polynomial of a hundred operations, so no pattern of nodes would find them all.
class Curves {
 public:
  explicit Curves(Builder& builder) : builder_(builder) {}

  // Adds a float32 or boolean elementwise node, or the one operator that it completes.
  std::string add(const std::string& op, const Inputs& inputs);

 private:
  // A value as a function of one earlier value.
  struct Curve {
    std::string root;
    std::vector<double> values;  // at the probes
  };

  std::vector<Curve> curves_of(const std::string& name) const;
  std::optional<Curve> follow(const std::string& op, const Inputs& inputs,
                              const Curve& first) const;

  Builder& builder_;
  std::unordered_map<std::string, std::vector<Curve>> curves_;
};

}  // namespace burnish::xla
