#include "burnish/measure/tasks/table.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

using OutputNames = std::vector<std::string>;

// The first of these sets that the model has whole.
OutputNames first_set(const std::vector<ValueInfo>& outputs, const std::vector<OutputNames>& sets) {
  const auto has = [&](const std::string& name) {
    return std::ranges::count(outputs, name, &ValueInfo::name) > 0;
  };
  for (const OutputNames& set : sets) {
    if (std::ranges::all_of(set, has)) return set;
  }
  return {};
}

OutputNames claim_scores(const std::vector<ValueInfo>& outputs) {
  return outputs.size() == 1 ? names_of(outputs) : first_set(outputs, {{"logits"}, {"scores"}});
}

OutputNames claim_vector(const std::vector<ValueInfo>& outputs) {
  const bool is_lone = outputs.size() == 1 && (!outputs[0].shape || outputs[0].shape->size() == 2);
  return is_lone ? names_of(outputs) : first_set(outputs, {{"sentence_embedding"}});
}

OutputNames claim_span(const std::vector<ValueInfo>& outputs) {
  return first_set(outputs, {{"start_logits", "end_logits"}});
}

OutputNames claim_boxes(const std::vector<ValueInfo>& outputs) {
  return first_set(outputs, {{"logits", "pred_boxes"}, {"scores", "boxes", "labels"}});
}

constexpr std::string_view kNeedsScores = "one output, or one named 'logits' or 'scores'";

constexpr auto kTaskMetrics = std::to_array<TaskMetric>({
    {"ndcg", "nDCG@10, with the samples as the corpus", "nDCG@10 drops", "queries",
     "one vector for each sample, alone or named 'sentence_embedding'", claim_vector,
     retrieval_meter, false, false, true},
    {"rerank-ndcg", "nDCG@10 within each query's passages", "nDCG@10 drops", "queries",
     kNeedsScores, claim_scores, reranking_meter},
    {"entity-f1", "the F1 of whole entities", "Entity F1 drops", "", kNeedsScores, claim_scores,
     entities_meter},
    {"answer-f1", "the F1 of the answer's words", "Answer F1 drops", "questions",
     "the outputs 'start_logits' and 'end_logits'", claim_span, answers_meter},
    {"map", "COCO's mAP", "mAP drops", "",
     "the outputs 'logits' and 'pred_boxes', or 'boxes', 'scores' and 'labels'", claim_boxes,
     boxes_meter, false, true},
    {"wer", "one minus the word error rate", "The word error rate rises", "", kNeedsScores,
     claim_scores, words_meter},
    {"macro-f1", "the classes' mean F1", "Macro F1 drops", "", kNeedsScores, claim_scores,
     macro_f1_meter, true},
    {"miou", "the classes' mean IoU", "Mean IoU drops", "", kNeedsScores, claim_scores,
     mean_iou_meter, true},
    {"f1", "the F1 of all the labels together", "F1 drops", "", kNeedsScores, claim_scores,
     multi_label_meter},
});

}  // namespace

std::span<const TaskMetric> task_metrics() { return kTaskMetrics; }

const TaskMetric* find_task_metric(std::string_view name) {
  const auto* found = std::ranges::find(kTaskMetrics, name, &TaskMetric::name);
  return found == kTaskMetrics.end() ? nullptr : found;
}

}  // namespace burnish
