// burnish-fuzz --NAME [libFuzzer's arguments]; run.py runs it on each parser.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/targets.h"

namespace {
const burnish::FuzzTarget* target = nullptr;
}

// libFuzzer leaves arguments with two dashes alone.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const auto targets = burnish::fuzz_targets();
  const std::string_view flag = *argc > 1 ? (*argv)[1] : "";
  const auto found = std::ranges::find(targets, flag.substr(flag.starts_with("--") ? 2 : 0),
                                       &burnish::FuzzTarget::name);
  if (found == targets.end()) {
    std::fputs("The first argument names a parser, as in --onnx.\n", stderr);
    std::exit(2);
  }
  target = &*found;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  burnish::try_to_parse(*target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
