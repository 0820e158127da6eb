#pragma once

#include "framework/io/blob.h"
#include "framework/io/images/orientation.h"

namespace graft::images {

/// The notes in a PNG's chunks. They may follow the pixels, where libpng would find them only by decoding.
Notes png_notes(const Blob& file);

}  // namespace graft::images
