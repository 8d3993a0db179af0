#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/api/source.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"
#include "burnish/package/folder.h"
#include "burnish/package/machines.h"
#include "burnish/report/figures.h"
#include "burnish/report/table.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

using Rows = std::vector<Cells>;

void add_values(Rows& rows, const std::string& role, const std::vector<ValueInfo>& values) {
  for (const ValueInfo& value : values) rows.push_back({role, value.name, describe(value)});
}

// An input that has a constant for its default need not be fed.
std::vector<ValueInfo> fed_inputs(const Graph& graph) {
  auto inputs = graph.inputs;
  std::erase_if(inputs, [&](const auto& input) { return graph.constants.contains(input.name); });
  return inputs;
}

// With those of subgraphs; the most frequent first.
std::vector<std::pair<std::string, size_t>> operator_counts(const Graph& graph) {
  std::map<std::string, size_t> counts;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Node& node : part.nodes) {
      ++counts[node.domain.empty() ? node.op : node.domain + "." + node.op];
    }
  });
  std::vector<std::pair<std::string, size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& item) { return item.second; });
  return sorted;
}

std::string domain_name(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

Json model_json(const Model& model) {
  Json opsets = Json::object();
  for (const auto& [domain, version] : model.opsets) opsets[domain_name(domain)] = version;
  Json operators = Json::object();
  for (const auto& [op, count] : operator_counts(model.graph)) operators[op] = count;
  return {{"kind", "model"},
          {"inputs", fed_inputs(model.graph)},
          {"outputs", model.graph.outputs},
          {"ir_version", model.ir_version},
          {"opsets", opsets},
          {"operators", operators},
          {"weight_bytes", weight_bytes(model.graph)}};
}

std::string model_text(const Model& model) {
  Rows rows;
  add_values(rows, "input", fed_inputs(model.graph));
  add_values(rows, "output", model.graph.outputs);
  for (const auto& [domain, version] : model.opsets) {
    rows.push_back({"opset", strf("{} {}", domain_name(domain), version)});
  }
  rows.push_back({"weights", size_text(weight_bytes(model.graph))});

  Rows operators = {{"operator", "nodes"}};
  for (const auto& [op, count] : operator_counts(model.graph)) {
    operators.push_back({op, std::to_string(count)});
  }
  return aligned(rows) + "\n" + aligned(operators);
}

uint64_t variant_bytes(const Manifest& manifest, const Variant& variant) {
  uint64_t bytes = 0;
  for (const std::string& file : variant.files) bytes += manifest.files.at(file).bytes;
  for (const std::string& file : variant.encoder) bytes += manifest.files.at(file).bytes;
  return bytes;
}

Json package_json(const Manifest& manifest) {
  const Component& component = manifest.components.front();
  Json variants = Json::array();
  for (const Variant& variant : component.variants) {
    variants.push_back({{"name", variant.name},
                        {"runtime", variant.runtime},
                        {"runtime_version", variant.runtime_version},
                        {"settings", variant.settings},
                        {"lossless", variant.lossless},
                        {"accepts", variant.accepts},
                        {"files", variant.files},
                        {"encoder", variant.encoder},
                        {"bytes", variant_bytes(manifest, variant)},
                        {"machine", variant.machine}});
  }
  Json machines = Json::array();
  for (const Machine& machine : manifest.machines)
    machines.push_back(
        {{"name", machine.name}, {"page", machine.page}, {"report", machine.report.json}});
  return {{"kind", "package"},
          {"inputs", component.inputs},
          {"outputs", component.outputs},
          {"variants", variants},
          {"machines", machines},
          {"report", manifest.machines.front().report.json}};
}

// Showing a package loads no runtime.
size_t nearest_machine(const Manifest& manifest) {
  return choose_machine(manifest, "", this_hardware(), [] { return false; });
}

std::string package_text(const Manifest& manifest) {
  const Component& component = manifest.components.front();
  Rows values;
  add_values(values, "input", component.inputs);
  add_values(values, "output", component.outputs);

  Rows variants = {{"variant", "runtime", "takes", "size", "file"}};
  const size_t machine = nearest_machine(manifest);
  for (const Variant& variant : variants_of(manifest, machine)) {
    std::vector<std::string> shapes;
    shapes.reserve(variant.accepts.size());
    for (const ValueInfo& input : variant.accepts) shapes.push_back(describe(input));
    variants.push_back(
        {variant.name,
         strf("{}, {}, {}{}", variant.runtime, variant.settings.precision,
              counted(variant.settings.threads, "thread"),
              variant.settings.streams > 1 ? strf(" in {} streams", variant.settings.streams) : ""),
         join(shapes, " "), size_text(variant_bytes(manifest, variant)), variant.files.front()});
  }
  std::vector<std::string> parts = {aligned(values), aligned(variants),
                                    report_text(manifest.machines[machine].report)};
  if (manifest.machines.size() > 1) parts.insert(parts.begin() + 1, machines_text(manifest));
  return join(parts, "\n");
}

fs::path model_file(const std::string& subject, const Host& host) {
  if (is_model_folder(subject)) {
    for (const fs::path file : {"onnx/model.onnx", "model.onnx"}) {
      if (std::error_code ignored; fs::exists(subject / file, ignored)) return subject / file;
    }
    throw Unsupported(
        strf("{} has no model.onnx, and `show` describes ONNX.\nOptimize it, and show the package.",
             subject));
  }
  if (!subject.starts_with(kHubPrefix)) return subject;
  if (!host.download) {
    throw Unsupported(
        strf("'{}' needs the host service 'download', which this program lacks.\nUse the `burnish` "
             "command that pip installs, or give a local file.",
             subject));
  }
  return host.download(subject.substr(kHubPrefix.size())).model;
}

void print_graph(const fs::path& model, bool json) {
  constexpr size_t kElementsShown = 16;
  const std::string text = to_text(read_onnx(model), {.max_elements = kElementsShown});
  print_result(json ? json_text({{"kind", "graph"}, {"text", text}}) : text);
}

void print_saved_model(const Arguments& args, const Context& context) {
  if (args.graph) {
    throw Unsupported(
        strf("{} is a SavedModel, and --graph prints ONNX.\nOptimize it, and show the package.",
             args.model));
  }
  if (!context.host.describe_saved_model) {
    throw Unsupported(
        strf("showing {} needs the service describe_saved_model.\nUse the `burnish` command that "
             "pip installs.",
             args.model));
  }
  print_result(context.host.describe_saved_model(args.model, context.json));
}

}  // namespace

std::string machines_text(const Manifest& manifest) {
  Rows rows = {{"machine", "winner", "speed-up", "report"}};
  for (size_t i = 0; i < manifest.machines.size(); ++i) {
    const Variant winner = variants_of(manifest, i).front();
    const auto& speedup = winner.candidate.speedup;
    rows.push_back({describe_machine(manifest, i), strf("'{}' on {}", winner.name, winner.runtime),
                    speedup ? strf("{:.2f}x", speedup->value) : "-", manifest.machines[i].page});
  }
  return aligned(rows);
}

int show_command(const Arguments& args, const Context& context) {
  if (is_saved_model(args.model)) {
    print_saved_model(args, context);
  } else if (std::error_code ignored;
             fs::is_directory(args.model, ignored) && !is_model_folder(args.model)) {
    const PackageFolder package = read_package(args.model);
    const Manifest& manifest = package.manifest;
    if (args.graph) {
      const Variant winner = variants_of(manifest, nearest_machine(manifest)).front();
      print_graph(package.path / winner.files.front(), context.json);
    } else {
      print_result(context.json ? json_text(package_json(manifest)) : package_text(manifest));
    }
  } else if (args.graph) {
    print_graph(model_file(args.model, context.host), context.json);
  } else {
    const Model model = read_onnx(model_file(args.model, context.host));
    print_result(context.json ? json_text(model_json(model)) : model_text(model));
  }
  return kDone;
}

}  // namespace burnish::cli
