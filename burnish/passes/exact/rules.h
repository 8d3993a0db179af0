#pragma once

#include <optional>

#include "burnish/passes/context.h"

// The exact rewrites. A malformed node matches no rule, and is left for the runtime to refuse.

namespace burnish {

// tidy.cpp
int remove_dead_nodes(PassContext& context);
std::optional<Patch> lift_constant(const Node& node, PassContext& context);
std::optional<Patch> tidy_subgraphs(const Node& node, PassContext& context);

// no_ops.cpp
std::optional<Patch> remove_no_op(const Node& node, PassContext& context);

// fold_shapes.cpp, fold_constants.cpp
std::optional<Patch> fold_shape(const Node& node, PassContext& context);
int fold_constants(PassContext& context);

// duplicates.cpp
int merge_constants(PassContext& context);
int merge_nodes(PassContext& context);

// chains.cpp
std::optional<Patch> merge_transposes(const Node& outer, PassContext& context);
std::optional<Patch> merge_reshapes(const Node& outer, PassContext& context);
std::optional<Patch> merge_slices(const Node& outer, PassContext& context);

// fuse.cpp
std::optional<Patch> fuse_pad(const Node& conv, PassContext& context);
std::optional<Patch> fuse_batch_norm(const Node& norm, PassContext& context);
std::optional<Patch> fuse_scale_shift(const Node& node, PassContext& context);

// denormals.cpp
int flush_denormals(PassContext& context);

}  // namespace burnish
