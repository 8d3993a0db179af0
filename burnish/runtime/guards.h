#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/index.h"
#include "burnish/runtime/runtime.h"

// Checks that a graph makes on itself, in standard operators. An alarm is a float32 scalar that is
// zero if all is well, and else positive.

namespace burnish {

// Appends to one graph, which may be a subgraph, under names that are free.
class GuardWriter {
 public:
  GuardWriter(Graph& graph, Names& names) : graph_(graph), names_(names) {}

  std::string fresh() { return names_.fresh("guard"); }
  std::string constant(Tensor tensor);
  std::string node(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {});
  std::string cast(const std::string& value, DType dtype);
  // True where low < value < high.
  std::string between(const std::string& low, const std::string& value, const std::string& high);
  // An alarm for any false element.
  std::string alarm_unless(const std::string& condition);

 private:
  Graph& graph_;
  Names& names_;
};

struct Alarm {
  std::string value;
  std::string reason;
};

// Makes a call fail when the alarm is raised. Runtimes print the reason, as the failing node's
// name.
void fail_on_alarm(Model& model, const Alarm& alarm);

// Makes every output NaN when the alarm is raised. All must be floats.
void spoil_on_alarm(Model& model, const Alarm& alarm);

// For an input whose shape is outside its range. Nothing if none can be.
std::optional<Alarm> add_size_alarm(Model& model, const std::map<std::string, ShapeRange>& ranges);

// "axis 1 of 'ids' from 2 to 512". Empty if the ranges limit no axis that the inputs leave open.
std::string limits_text(const std::map<std::string, ShapeRange>& ranges,
                        const std::vector<ValueInfo>& inputs);

}  // namespace burnish
