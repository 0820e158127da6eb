#pragma once

#include "framework/runtime/communicator.h"

namespace graft {

/// The processes that were launched together with this one.
struct World {
  std::shared_ptr<Communicator> ranks;  ///< Use it from one thread at a time.
  /// What a graph takes by default: the same on every rank, and few enough that ranks do not share a core.
  /// 0 where it is left to OpenMP.
  int threads = 0;
};

/// Under `mpiexec` or `srun` with several ranks, the first call joins the job, and waits for the others to.
/// A graph makes that call. Otherwise, or with GRAFT_MPI=0 in the environment, this process is the only rank,
/// and MPI is not even loaded. Throws if there is a job and it cannot be joined.
///
/// The process leaves the job when it exits. If it has abandoned the others, that ends them all with
/// status 1.
World world();

}  // namespace graft
