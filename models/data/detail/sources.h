#pragma once

#include "framework/io/blob.h"
#include "models/data/open_data.h"

// What `open_data` chooses between, after it has checked the options. Files come as blobs, so they can be
// bytes in memory.

namespace graft {

Data open_idx_folder(const DataOptions& options);
Data open_spirals(const DataOptions& options);
Data open_table(const Blob& file, const DataOptions& options);
Data open_text(const Blob& file, const DataOptions& options);

/// `labels` is absent for token ids, and to predict.
Data open_npy(const Blob& file, const std::optional<Blob>& labels, const DataOptions& options);

}  // namespace graft
