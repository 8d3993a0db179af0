#include "burnish/formats/cache.h"

#include <nlohmann/json.hpp>

#include "burnish/base/format.h"
#include "burnish/report/figures.h"
#include "burnish/report/printable.h"
#include "burnish/report/report.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace burnish::cli {

int cache_command(const Arguments& args, const Context& context) {
  const fs::path folder = args.cache.empty() ? default_cache_folder() : args.cache;
  if (folder.empty()) throw InputError("there is no home folder for a cache.\nGive --cache.");
  const Cache cache(folder, OptimizeOptions().cache_limit);
  const CacheUse use = cache.use();
  if (args.clear) cache.clear();
  print_result(context.json ? json_text({{"folder", folder.string()},
                                         {"entries", use.entries},
                                         {"bytes", use.bytes},
                                         {"cleared", args.clear}})
                            : printable(strf("{} {} in {}: {}", args.clear ? "Removed" : "Holds",
                                             size_text(use.bytes), counted(use.entries, "item"),
                                             folder.string())));
  return kDone;
}

}  // namespace burnish::cli
