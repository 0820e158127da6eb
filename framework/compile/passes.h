#pragma once

#include "framework/ir/code.h"

/// The passes that decide what is computed, one a file. They know no hardware. A pass may rely on what those
/// before it in schedule/pipeline.cpp have established.
namespace graft::compile {

/// Forces lazy code and dissolves blocks, so that only loops, conditions and functions nest.
void flatten(ir::Program& program);

/// Links each function's unnamed parameters to the arguments of its first call, so that names cross calls.
void link_origins(ir::Program& program);

/// Finds `x.reset() += merge(y)` and turns neighbouring ones into sums of buckets, in the order in which
/// their sources are ready. Replicas with other batch sizes must get the same buckets, so this precedes every
/// pass that looks at sizes.
void bucket_all_reduces(ir::Program& program);

/// Gives a statement that reads its own target elsewhere than it writes a copy to read from, and replaces
/// statements over empty spaces. From here on, the points of a statement can run in any order.
void separate_reads(ir::Program& program);

/// Folds constants and identities in expressions.
void fold_constants(ir::Program& program);
void fold_constants(ir::Assignment& assignment, const ir::Nodes& nodes);

/// Moves each fill to its first use. There, a fill and an accumulation become a reset, or a set where each
/// element is written exactly once.
void fold_fills(ir::Program& program);

/// Removes statements whose results nothing reads.
void remove_dead_code(ir::Program& program);

/// Turns a statement that computes a value again into a copy of it.
void share_common_values(ir::Program& program);

/// Finds the three passes of a convolution by their projections. Accesses must still have their axes.
void recognise_convolutions(ir::Program& program);

/// Reads through copies and constants: reshapes, permutations, slices, and gradients that only pass on.
void propagate_copies(ir::Program& program);

/// Moves a gather past the matmul that follows it, and a scatter before the one that precedes it, where the
/// table has far fewer rows than are looked up.
void multiply_tables(ir::Program& program);

/// Takes sums of matmuls out of loops, such as a scan's weight gradients: the loop stacks the factors, and
/// one long matmul follows it.
void sink_from_loops(ir::Program& program);

/// Finds batched matmuls by their projections, and packs operands whose layout oneDNN cannot read.
void recognise_matmuls(ir::Program& program);

/// Names, closes and hoists all functions. They come first, in dependency order, recursive groups together.
void lift_lambdas(ir::Program& program);

/// Throws InternalError if anything is still free or nested, or an extra parameter is unused or top-level.
void check_lifted(const ir::Program& program);

/// On lifted code: throws if a call lets a function write a read-only node, or one that reaches it twice.
void check_calls(const ir::Program& program);

}  // namespace graft::compile
