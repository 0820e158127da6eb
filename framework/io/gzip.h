#pragma once

#include "framework/io/blob.h"

namespace graft {

bool is_gzipped(const Blob& file);

/// The first `limit` bytes of the file's contents, or all if there are fewer. Memory grows with the bytes
/// that really come out. Throws if the file is damaged or truncated.
std::string gunzip(const Blob& file, size_t limit);

}  // namespace graft
