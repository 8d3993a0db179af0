#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace burnish::cli {

struct Configured {
  std::vector<std::string> args;
  std::string file;  // that added some; empty if none did
};

// The arguments, with those of the file that --config names, or of ./burnish.toml, where they give
// none of that name. Throws InputError for a key that no command has.
Configured with_config(const CLI::App& app, std::vector<std::string> args);

}  // namespace burnish::cli
