#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/builder.h"
#include "burnish/runtime/runtime.h"

// Checks that a graph makes on itself, in standard operators. An alarm is a float32 scalar that is
// zero if all is well, and else positive.

namespace burnish {

// True where low < value < high.
std::string write_between(Builder& write, const std::string& low, const std::string& value,
                          const std::string& high);
// An alarm for any false element.
std::string write_alarm_unless(Builder& write, const std::string& condition);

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
