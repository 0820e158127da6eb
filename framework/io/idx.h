#pragma once

#include "framework/io/array.h"
#include "framework/io/blob.h"

namespace graft {

/// Reads an IDX file, the format of MNIST, gzipped or not.
Array read_idx(const Blob& file);

}  // namespace graft
