#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "burnish/ir/value_info.h"
#include "burnish/measure/scores.h"
#include "burnish/measure/tasks/task_meter.h"

namespace burnish {

struct MeterContext {
  const TaskFacts& facts;
  const std::vector<std::string>& claimed;
  const std::optional<Scores>& scores;  // if the metric picks classes
};

// A metric that decodes the outputs as its task does.
struct TaskMetric {
  std::string_view name;
  std::string_view measure;  // completes "The drop is that of"
  std::string_view worsens;  // comes before the drop in a verdict
  std::string_view items;    // that it scores, if they are not the samples
  std::string_view needs;    // the outputs, for an error
  // The outputs that it reads. None if the model is not of its task.
  std::vector<std::string> (*claims)(const std::vector<ValueInfo>& outputs);
  std::unique_ptr<TaskMeter> (*meter)(const MeterContext&);
  bool picks_classes = false;      // its scores are recognized and fitted as top1's are
  bool takes_any_shape = false;    // a candidate's may differ from the source's
  bool others_are_states = false;  // outputs that it does not claim are held to the cosine
};

std::span<const TaskMetric> task_metrics();
// Null if there is none of that name.
const TaskMetric* find_task_metric(std::string_view name);

using MakeMeter = std::unique_ptr<TaskMeter>(const MeterContext&);
MakeMeter retrieval_meter, reranking_meter, entities_meter, answers_meter, boxes_meter, words_meter,
    macro_f1_meter, mean_iou_meter, multi_label_meter;

}  // namespace burnish
