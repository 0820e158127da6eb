#pragma once

#include "framework/io/array.h"
#include "framework/io/blob.h"

namespace graft {

/// Reads a NumPy .npy file of format version 1 to 3: booleans, integers or floats of up to 64 bits, in either
/// byte order, in C or Fortran order. The array points into the blob.
Array read_npy(const Blob& file);

}  // namespace graft
