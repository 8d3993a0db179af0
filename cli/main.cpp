#include "cli/cli.h"

int main(int argc, char** argv) { return burnish::run_cli({argv + 1, argv + argc}); }
