#include "burnish/passes/attention/attention.h"

#include <algorithm>
#include <utility>

namespace burnish {
namespace {

constexpr const char* kDomain = "burnish";

void write_plain(Builder& build, const Attention& attention) {
  const int64_t heads = attention.heads;
  const std::string query = split_heads(build, attention.query, heads, attention.key_size);
  const std::string key =
      split_heads(build, attention.key, heads, attention.key_size, {0, 2, 3, 1});
  const std::string value = split_heads(build, attention.value, heads, attention.value_size);
  const std::string weights =
      write_weights(build, attention, build.matmul(attention.scores_name, query, key));
  join_heads(build, attention, build.matmul(attention.mix_name, weights, value));
}

void write_fused(Builder& build, const Attention& attention) {
  std::vector<std::string> inputs = {attention.query, attention.key, attention.value};
  if (!attention.mask.empty()) {
    // It broadcasts a mask over the batch and the heads only.
    const auto length = [&](const std::string& value) {
      return build.slice(build.node("Shape", {value}), 0, 1, 2);
    };
    const std::string shape = build.node("Concat", {length(attention.query), length(attention.key)},
                                         {{"axis", int64_t{0}}});
    inputs.insert(inputs.end(), {"", "", build.node("Expand", {attention.mask, shape})});
  }
  build.append({"MultiHeadAttention",
                inputs,
                {attention.output},
                {{"num_heads", attention.heads}, {"scale", attention.scale}},
                attention.scores_name,
                "com.microsoft"});
}

}  // namespace

std::string split_heads(Builder& build, const std::string& rows, int64_t heads, int64_t size,
                        const Ints& perm) {
  return build.transpose(build.reshape(rows, {0, 0, heads, size}), perm);
}

std::string write_weights(Builder& build, const Attention& attention, std::string scores) {
  if (attention.scale != 1) scores = build.node("Mul", {scores, build.scalar(attention.scale)});
  if (!attention.mask.empty()) scores = build.node("Add", {scores, attention.mask});
  std::string weights = build.node("Softmax", {scores}, {{"axis", int64_t{3}}});
  if (!attention.zeroes_nan) return weights;
  return build.node("Where", {build.node("IsNaN", {weights}), build.scalar(0), weights});
}

void join_heads(Builder& build, const Attention& attention, const std::string& mixed) {
  const std::string turned = build.transpose(mixed, {0, 2, 1, 3});
  build.node("Reshape", {turned, build.ints({0, 0, attention.heads * attention.value_size})}, {},
             attention.output);
}

std::optional<Attention> as_attention(const Node& node) {
  if (node.domain != kDomain || node.op != "Attention" || node.inputs.size() != 4) {
    return std::nullopt;
  }
  return Attention{node.inputs[0],
                   node.inputs[1],
                   node.inputs[2],
                   node.inputs[3],
                   node.outputs.at(0),
                   node.get<int64_t>("heads", 1),
                   node.get<int64_t>("key_size", 0),
                   node.get<int64_t>("value_size", 0),
                   node.get<float>("scale", 1),
                   node.get<int64_t>("zeroes_nan", 0) != 0,
                   node.name,
                   node.get<std::string>("mix_name", "")};
}

Node node_of(const Attention& attention) {
  return {"Attention",
          {attention.query, attention.key, attention.value, attention.mask},
          {attention.output},
          {{"heads", attention.heads},
           {"key_size", attention.key_size},
           {"value_size", attention.value_size},
           {"scale", attention.scale},
           {"zeroes_nan", static_cast<int64_t>(attention.zeroes_nan)},
           {"mix_name", attention.mix_name}},
          attention.scores_name,
          kDomain};
}

Model lowered(Model model, AttentionForm form) {
  const auto is_lifted = [](const Node& node) { return node.domain == kDomain; };
  if (std::ranges::none_of(model.graph.nodes, is_lifted)) return model;
  Builder build(model);
  for (Node& node : std::exchange(model.graph.nodes, {})) {
    const auto attention = as_attention(node);
    if (!attention) {
      build.append(std::move(node));
    } else if (form == AttentionForm::fused && !attention->zeroes_nan) {
      write_fused(build, *attention);
      model.opsets.try_emplace("com.microsoft", 1);
    } else {
      write_plain(build, *attention);
    }
  }
  return model;
}

}  // namespace burnish
