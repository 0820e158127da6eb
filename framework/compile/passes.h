#pragma once

#include <functional>

#include "framework/compile/rows/chunk_sizes.h"
#include "framework/ir/code.h"

/// The passes that decide what is computed. They know no hardware. schedule/pipeline.cpp gives their order,
/// and each one's own file opens with an example and what it needs.
namespace graft::compile {

/// Forces lazy code and dissolves blocks.
void flatten(ir::Program& program);

/// Names a function's unnamed parameters after the arguments of its first call.
void link_origins(ir::Program& program);

/// Turns neighbouring all-reduces into sums of buckets.
void bucket_all_reduces(ir::Program& program);

/// Lets a sum into a narrow node, and an index that is read from one, go through an f32 or i32 copy.
void widen_sums_and_indices(ir::Program& program);
/// Gives a temporary to a statement that reads what it overwrites.
void separate_reads(ir::Program& program);

/// Folds constants and identities in expressions.
void fold_constants(ir::Program& program);
void fold_constants(ir::Assignment& assignment, const ir::Nodes& nodes);

/// Joins a fill, such as the zeroing of a gradient, with the accumulation that follows it.
void fold_fills(ir::Program& program);

/// Removes statements whose results nothing reads.
void remove_dead_code(ir::Program& program);

/// Turns a statement that computes a value again into a copy of it.
void share_common_values(ir::Program& program);

/// Finds the three passes of a convolution by their projections.
void recognise_convolutions(ir::Program& program);

/// Leaves out the rows in which the gradient of a slice or a gather is 0.
void skip_zero_rows(ir::Program& program);

/// Moves slices and gathers back through work that goes row by row.
void skip_unread_rows(ir::Program& program);

/// Lets a product accumulate into another, to which it would be added.
void add_products_in_place(ir::Program& program);

/// Reads through copies and constants: reshapes, permutations, slices, and gradients that only pass on.
void propagate_copies(ir::Program& program);

/// Multiplies a small table before it is looked up, and not the many rows that come out of it.
void multiply_tables(ir::Program& program);

/// Takes a weight's gradient out of a loop, as one long matmul.
void sink_from_loops(ir::Program& program);

/// Computes a sequence one round at a time, inside the loop that reads it.
void move_into_loops(ir::Program& program);

/// Computes a value where a loop would copy it to.
void write_through_copies(ir::Program& program);

/// Computes logits, their loss and its gradient for a chunk of rows at a time.
void chunk_wide_rows(ir::Program& program, const ChunkSizes& sizes);

/// Gathers the statements around a softmax between two products into sections, which store no weights.
/// It leaves those alone of whose space `keeps_weights` holds.
void gather_attention(ir::Program& program, const std::function<bool(const ir::Extents&)>& keeps_weights);

/// Gives convolutions and attention's products f32 copies of their narrow operands.
void widen_library_operands(ir::Program& program);
/// Finds batched matmuls by their projections, and packs matrices that a library cannot use as they lie.
void recognise_matmuls(ir::Program& program);

/// The narrow numbers that products may multiply.
struct NarrowProducts {
  bool bf16 = false;
  bool int8 = false;
  /// Whether products of bytes are added in 32 bits from the start. If not, they get fewer levels.
  bool has_wide_sums = false;
};

/// Rounds or quantises the operands of the matmuls that gain from it. It changes what the code means.
void lower_precision(ir::Program& program, const NarrowProducts& allowed);

/// Lets the readers of an embedding table's gradient pass over the rows that its scatter did not reach.
void mark_scattered_rows(ir::Program& program);

/// Names, closes and hoists all functions. They come first, in dependency order, recursive groups together.
void lift_lambdas(ir::Program& program);

/// Throws InternalError if anything is still free or nested, or an extra parameter is unused or top-level.
void check_lifted(const ir::Program& program);

/// On lifted code: throws if a call lets a function write a read-only node, or one that reaches it twice.
void check_calls(const ir::Program& program);

}  // namespace graft::compile
