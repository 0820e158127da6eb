#pragma once

#include <array>
#include <limits>

#include <mpi.h>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::mpi {

/// Throws unless the call that returned this status succeeded.
inline void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> words{};
  int length = 0;
  MPI_Error_string(status, words.data(), &length);
  throw Error(text("MPI failed: ", words.data()));
}

/// MPI counts in `int`.
inline int count_of(size_t size) {
  if (size > std::numeric_limits<int>::max())
    throw Error(text("a message of ", size, " items is more than MPI can count"));
  return static_cast<int>(size);
}

}  // namespace graft::mpi
