#pragma once

#include "framework/ir/code.h"
#include "framework/schedule/machine.h"
#include "framework/schedule/pipeline.h"

/// The passes that decide where and when code runs, one a file. A pass may rely on what those before it in
/// pipeline.cpp have established. The namespace is not `schedule`, which holds the learning rates.
namespace graft::scheduler {

/// Stores the temporaries around convolutions channels-last, so that nothing is reordered between layers.
void choose_layouts(ir::Program& program);

/// Makes vector code of the convolutions that would be left to oneDNN, if that cannot run.
void take_back_convolutions(ir::Program& program, const Machine& machine);

/// Gives each task of an attention its own copy of the sums that it shares with others.
void share_attention(ir::Program& program, const Machine& machine);

/// Transposes a weight once before a loop, so that each iteration reads it by rows.
void transpose_before_loops(ir::Program& program);

/// Cuts the depth of a matmul whose result is too small to share among the threads.
void split_deep_matmuls(ir::Program& program, const Machine& machine);

/// Puts gaps between rows as long as a vocabulary, so that they do not crowd each other out of the caches.
void pad_long_rows(ir::Program& program, const Options& options);

/// Fills each bucket and starts its sum as soon as its sources are written. Exchanges keep their order.
void start_sums_early(ir::Program& program);

/// Orders each vector statement's iterators as its memory lies, and merges them. The first is its rows.
void normalise_loops(ir::Program& program, const Machine& machine);

/// Adds long sums up in blocks, so that their rounding error does not grow with their length.
void split_long_sums(ir::Program& program);

/// Makes a block of each root or shared value and all that it embeds, at the place of that value.
void embed(ir::Program& program);

/// Computes values again in backprop, where that costs next to no time or `bytes_to_save` asks for it.
void recompute(ir::Program& program, const Options& options);

/// In a narrow precision, lets backprop read large values of the forward code rounded to bf16. It changes
/// gradients, and no other result.
void round_waiting_values(ir::Program& program, const Options& options);
/// Rounds those values as soon as they are made, so that only their bf16 copies wait.
void narrow_early(ir::Program& program, const Options& options);
/// Joins `embed`'s blocks into kernels of sections: anonymous functions, each with one call.
void fuse(ir::Program& program, const Options& options);

/// Makes a kernel of each attention's section, which the fuser leaves as it is.
void give_attention_kernels(ir::Program& program);

/// Makes each temporary that never leaves a section a local of its kernel.
void declare_locals(ir::Program& program);

}  // namespace graft::scheduler
