#pragma once

#include <iostream>
#include <nlohmann/json.hpp>

#include "burnish/backends/backends.h"

namespace burnish {

// A tool's `main`: answers each line of stdin with a line of JSON, which holds any "error".
inline int serve_lines(const char* runtime_name,
                       nlohmann::json (*answer_to)(const std::string& line,
                                                   const std::shared_ptr<Runtime>&)) noexcept {
  try {
    const auto runtime = make_runtime(runtime_name);
    for (std::string line; std::getline(std::cin, line);) {
      nlohmann::json answer;
      try {
        answer = answer_to(line, runtime);
      } catch (const std::exception& error) {
        answer["error"] = error.what();
      }
      std::cout << answer.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n'
                << std::flush;
    }
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}

}  // namespace burnish
