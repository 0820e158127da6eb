#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "framework/io/images/image.h"
#include "framework/io/images/orientation.h"
#include "framework/io/images/taps.h"

namespace graft::images {

/// The rows that a `Resizer` is given.
struct StoredRows {
  ImageSize size;
  ImageSize full_size;  ///< Larger, if the decoder has shrunk the picture.
  Orientation orientation;
};

/// Throws unless the box lies in the picture, and the part to keep in the result.
void require_fit(const Resize& resize, ImageSize picture, std::string_view name);

/// Resizes a picture row by row, and holds only the rows that one row of the result needs.
///
/// One pass goes across the rows and one down the columns. The first is rounded to bytes, so their order
/// shows in the result. A picture that is stored turned is resized as it lies, with its taps and passes
/// turned to match, and only the result is put upright.
class Resizer {
 public:
  /// `resize` is of the upright picture at its full size, and must fit it.
  Resizer(const StoredRows& source, const Resize& resize);

  /// Takes the next row of RGB pixels, from the top.
  void add(const uint8_t* row);

  /// Whether the remaining rows make no difference.
  bool is_done() const { return rows_made_ == result_.size.height; }

  Image result() &&;

 private:
  uint8_t* held_row(int64_t y);
  void make_row(const Window& window);

  Orientation orientation_;
  bool goes_down_first_ = false;
  Taps across_;  ///< Its windows count from the first column that is used.
  Taps down_;
  int64_t unused_bytes_ = 0;  ///< Of a source row, before that column.
  int64_t used_bytes_ = 0;

  int64_t held_bytes_ = 0;  ///< Of one held row.
  int64_t held_count_ = 0;
  std::vector<uint8_t> held_;  ///< A ring of the latest rows.
  std::vector<const uint8_t*> window_rows_;
  std::vector<uint8_t> wide_row_;  ///< What the pass across reads.

  int64_t rows_added_ = 0;
  int64_t rows_made_ = 0;
  Image result_;
};

}  // namespace graft::images
