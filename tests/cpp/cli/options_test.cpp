#include "cli/options.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "burnish/base/format.h"
#include "cli/commands.h"
#include "tests/cpp/support/errors.h"

namespace burnish::cli {
namespace {

using Words = std::vector<std::string>;
using testing::ElementsAre;

// One reading of a command line, with this text in a file that --config names.
struct Reading {
  Reading() = default;
  explicit Reading(const Command& only) {
    std::erase_if(commands, [&](const Command& own) { return own.name != only.name; });
  }

  void parse(Words words, const std::string& toml = "") {
    write_file(folder.path() / "own.toml", toml);
    words.insert(words.end(), {"--config", folder.path() / "own.toml"});
    parse_command_line(commands, words, context);
  }

  ScratchFolder folder;
  ProgressDisplay display;
  Context context{{}, display};
  Arguments args;
  std::vector<Command> commands = commands_for(args, context);
};

// By the option's placeholder, a value that is no default.
std::string example_for(const Option& option) {
  static const std::map<std::string, std::string> kExamples = {{"N", "7"},
                                                               {"X", "0.25"},
                                                               {"1%", "3%"},
                                                               {"0.2", "30%"},
                                                               {"1.5", "2x"},
                                                               {"1/255", "1/4"},
                                                               {"R,G,B", "1,2,3"},
                                                               {"224|HxW", "32x16"},
                                                               {"TIME", "2m"},
                                                               {"50ms", "20ms"},
                                                               {"SIZE", "3MB"},
                                                               {"LAYER=8x4", "first=4x2"},
                                                               {"RUNTIME=PATH", "onnxruntime=/"},
                                                               {"NAME=1x3x224x224", "x=2x3"}};
  if (option.traits.refers != Refers::to_nothing) return "/some/where";
  return kExamples.contains(option.placeholder) ? kExamples.at(option.placeholder) : "example";
}

Words typed(const Option& option) {
  if (option.is_positional()) return {example_for(option)};
  if (option.placeholder.empty()) return {"--" + option.key};
  return {"--" + option.key, example_for(option)};
}

Words required_words(const Command& command, const Option* left_out) {
  Words words = {command.name};
  for (const Option& option : command.options) {
    if (option.required && &option != left_out)
      std::ranges::copy(typed(option), std::back_inserter(words));
  }
  return words;
}

std::string written(const Option& option) {
  const bool is_switch = option.placeholder.empty() && !option.is_positional();
  return strf("{} = {}\n", option.key, is_switch ? "true" : "'" + example_for(option) + "'");
}

// Every member that a row can set, as text.
std::string state_of(const Reading& reading) {
  const Arguments& args = reading.args;
  const auto* data = std::get_if<fs::path>(&args.data);
  std::string state =
      testing::PrintToString(std::tuple(data ? *data : "", args.output, args.outputs, args.changes,
                                        reading.context.host.libraries.size()));
  const GenerateOptions& text = args.generate;
  state += testing::PrintToString(std::tuple(args.prompt, text.max_new_tokens, text.min_new_tokens,
                                             text.num_beams, text.num_return_sequences, text.top_k,
                                             text.seed, text.no_repeat_ngram_size));
  for (const Option& option : reading.commands.front().options) {
    if (!option.member) continue;
    const auto print = []<typename T>(const T* member) {
      if constexpr (std::is_same_v<T, decltype(WhatIf::layers)>) {
        return std::to_string(member->size());
      } else {
        return testing::PrintToString(*member);
      }
    };
    state += strf(" {}={}", option.key, std::visit(print, *option.member));
  }
  return state;
}

TEST(Options, EachRowSetsItsOwnMemberFromAFlagAndFromTheFile) {
  const Reading table;
  for (const Command& command : table.commands) {
    Reading least(command);
    least.parse(required_words(command, nullptr));
    std::set<std::string> states = {state_of(least)};
    for (const Option& option : command.options) {
      SCOPED_TRACE(command.name + " " + option.flags);
      const Words others = required_words(command, &option);
      Words all = others;
      std::ranges::copy(typed(option), std::back_inserter(all));
      Reading by_flag(command);
      by_flag.parse(all);

      if (option.required) {
        Reading without(command);
        EXPECT_THAT([&] { without.parse(others); }, throws<InputError>("is required", "--help"));
        EXPECT_NE(state_of(by_flag), state_of(without));
      } else {
        EXPECT_TRUE(states.insert(state_of(by_flag)).second);
      }
      if (option.key == "library") continue;
      Reading by_file(command);
      by_file.parse(others, strf("[{}]\n{}", command.name, written(option)));
      EXPECT_EQ(state_of(by_file), state_of(by_flag));
    }
  }
}

TEST(Options, ListsAreRepeatedOrFollowTheirFlag) {
  Reading reading;
  reading.parse({"bench", "--text_column", "a,b", "net", "--text-column=c", "--batch-size", "1",
                 "2,4", "--batch-size", "8"});
  EXPECT_EQ(reading.args.model, "net");
  EXPECT_THAT(reading.args.bench.data_options.text_columns, ElementsAre("a,b", "c"));
  EXPECT_THAT(reading.args.bench.batch_sizes, ElementsAre(1, 2, 4, 8));

  Reading named_as_commands;
  named_as_commands.parse({"optimize", "run", "--runtime", "openvino", "cache"});
  EXPECT_THAT(named_as_commands.args.models, ElementsAre("run", "cache"));
  EXPECT_THAT([] { Reading().parse({"optimize", "net", "--seed", "1", "--seed", "2"}); },
              throws<InputError>("--seed", "--help"));
}

TEST(ConfigFile, TheCommandLineGoesBeforeASectionAndThatBeforeSharedKeys) {
  Reading reading;
  reading.parse({"optimize", "typed.onnx", "--runtime", "burnish"}, R"(
    seed = 1
    batch = 2
    shape = ["x=1x2"]
    [optimize]
    model = "written.onnx"
    runtime = ["openvino"]
    seed = 3
    shape = []
    [bench]
    threads = 4
    [cache]
    clear = true
  )");
  const OptimizeOptions& options = reading.args.optimize;
  EXPECT_THAT(reading.args.models, ElementsAre("typed.onnx"));
  EXPECT_THAT(options.runtimes, ElementsAre("burnish"));
  EXPECT_EQ(options.seed, 3);
  EXPECT_EQ(options.batch, 2);
  EXPECT_TRUE(options.shapes.empty());
  EXPECT_FALSE(options.threads);
}

TEST(ConfigFile, TakesWhatTomlAllows) {
  Reading reading;
  reading.parse({"bench"},
                "\xEF\xBB\xBF# Options\r\n"
                "bench.model = 'resnet'  # dotted\r\n"
                "bench.batch_size = [\r\n  1,  # one\r\n  1_000,\r\n]\r\n"
                "\"text-column\" = 'a\\n#b'\r\n"
                "mean = [0.485, 1, -2e-1]\r\n"
                "image-size = [256, 192]\r\n"
                "data = \"\"\"d\\u00e9/\"\"\"\r\n"
                "model-filename = 'net.pt'");
  const BenchOptions& options = reading.args.bench;
  EXPECT_EQ(reading.args.model, "resnet");
  EXPECT_THAT(options.batch_sizes, ElementsAre(1, 1000));
  EXPECT_THAT(options.data_options.text_columns, ElementsAre("a\\n#b"));
  EXPECT_THAT(options.data_options.mean, ElementsAre(0.485, 1, -0.2));
  EXPECT_THAT(options.data_options.image_size, ElementsAre(256, 192));
  EXPECT_EQ(std::get<fs::path>(reading.args.data), reading.folder.path() / "d\xC3\xA9/");
  EXPECT_EQ(options.model_filename, "net.pt");
}

TEST(ConfigFile, AFaultIsNamedWithItsLine) {
  const auto reading = [](const std::string& toml) {
    return [toml] { Reading().parse({"optimize", "net.onnx"}, toml); };
  };
  EXPECT_THAT(reading("\nmax-drop = 1%"), throws<InputError>("own.toml, line 2", "in quotes"));
  EXPECT_THAT(reading("\n\nmax-drop = 1"), throws<InputError>("line 3: max-drop 1", "Write 1%"));
  EXPECT_THAT(reading("seed = 1\nseed = 2"), throws<InputError>("line 2", "redefine"));
  EXPECT_THAT(reading("cache-limit = 0\ncache_limit = 0"), throws<InputError>("given twice"));
  EXPECT_THAT(reading("data = ''"), throws<InputError>("data is empty"));
  EXPECT_THAT(reading("shape = {x = [1, 2]}"), throws<InputError>("shape is not", "in quotes"));
  EXPECT_THAT(reading("machine = 'caf\xE9 2'"), throws<InputError>("utf-8", "save it as UTF-8"));
  EXPECT_THAT(reading(std::string("\xFF\xFE#\0", 4)), throws<InputError>("UTF-16", "UTF-8"));
}

}  // namespace
}  // namespace burnish::cli
