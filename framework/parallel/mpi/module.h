#pragma once

#include "framework/runtime/communicator.h"

/// The one entry of libgraft_mpi.so, which is apart from the library so that a plain run does not load MPI.
/// Starts MPI, unless the program has. The caller owns the result.
extern "C" graft::Communicator* graft_join_mpi();
