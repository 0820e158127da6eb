#pragma once

#include <cstdint>
#include <string>

#include "framework/io/array.h"
#include "framework/io/blob.h"

namespace graft {

/// Reads a NumPy .npy file of format version 1 to 3: booleans, integers or floats of up to 64 bits, in either
/// byte order, in C or Fortran order. The array points into the blob.
Array read_npy(const Blob& file);

/// The start of a .npy file with a matrix of f32. The bytes of its rows follow.
std::string npy_header(int64_t rows, int64_t columns);

}  // namespace graft
