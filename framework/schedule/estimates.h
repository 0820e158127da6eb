#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/base/precision.h"
#include "framework/ir/code.h"
#include "framework/ir/matmul.h"

/// How long work takes. The cost model (cost_model.h) makes its choices by these estimates.
namespace graft::scheduler::cost {

/// To start threads and to move data between their caches.
inline constexpr double fork_microseconds = 4;

/// A rough allowance for what a oneDNN call loses when it shares its work among threads of its own.
inline constexpr double own_threads_slowdown = 1.3;

/// A matmul's kernel copies B again for about this many rows of A.
inline constexpr int64_t rows_for_each_copy_of_b = 320;

/// A rough time on one core.
double estimated_microseconds(const ir::Assignment& assignment);

enum class FactorB : uint8_t { fetched, in_cache };

/// What the matmul multiplies in.
Precision precision_of(const ir::Matmul& matmul);

/// Whether its kernel reads B as it lies, with no need to transpose it.
bool is_b_ready(const ir::Matmul& matmul);

/// The room that its B takes in a cache, counted in f32 elements.
int64_t room_for_b(const ir::Matmul& matmul);

/// One product of two matrices on one core, with vectors of 16 lanes. Besides its multiply-adds, it fetches
/// and packs each element of its matrices, which is why a thin one runs far below the peak.
double product_microseconds(int64_t rows, int64_t columns, int64_t depth,
                            Precision precision = Precision::f32, FactorB b = FactorB::fetched);

/// To hand a phase to this many threads, and to learn that all are done.
double barrier_microseconds(size_t threads);

/// To join this many elements of partials, which lie in other cores' caches.
double join_microseconds(int64_t elements);

}  // namespace graft::scheduler::cost
