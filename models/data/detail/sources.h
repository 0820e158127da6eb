#pragma once

#include <cstdint>
#include <string>

#include "framework/io/blob.h"
#include "models/data/open_data.h"

// What `open_data` chooses between, after it has checked the options. Files come as blobs, so they can be
// bytes in memory.

namespace graft {

enum class SourceKind : uint8_t { spirals, photos, idx_folder, table, npy, text, json_lines };

/// By the names of the file or of the folder's files, but a photo may have any name. Throws if it does not
/// exist, or is of no known kind.
SourceKind source_kind(const std::string& source);

/// Whether a tokenizer can read it.
inline bool holds_text(SourceKind kind) {
  return kind == SourceKind::text || kind == SourceKind::json_lines || kind == SourceKind::table;
}

/// Whether only a tokenizer can read it.
inline bool needs_tokenizer(SourceKind kind, const DataOptions& options) {
  return kind == SourceKind::json_lines || !options.text.empty() || !options.response.empty() ||
         !options.match.empty();
}

/// Whether the source is being read as the `valid` of another.
inline bool is_validation_source(const DataOptions& options) {
  return options.purpose == Purpose::evaluate && !options.valid.empty();
}

/// Throws at an option that such a source has no use for.
void check_source_options(SourceKind kind, const DataOptions& options);

/// The file's bytes, in UTF-8 if an encoding is named.
Blob open_source(const std::string& path, const std::string& encoding);

/// Whether a file in it is named like train-images-idx3-ubyte.
bool is_idx_folder(const std::string& folder);

Data open_photos(const DataOptions& options);
Data open_idx_folder(const DataOptions& options);
Data open_spirals(const DataOptions& options);
Data open_table(const Blob& file, const DataOptions& options);
Data open_characters(const Blob& file, const DataOptions& options);

// These need a preprocessing with a tokenizer.
Data open_tokenized_text(const Blob& file, DataOptions options);
Data open_records(const Blob& file, SourceKind kind, const DataOptions& options);
Data open_encoder_texts(SourceKind kind, DataOptions options);

/// `labels` is absent for token ids, and to predict.
Data open_npy(const Blob& file, const std::optional<Blob>& labels, const DataOptions& options);

}  // namespace graft
