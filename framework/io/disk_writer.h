#pragma once

#include <streambuf>

#include "framework/runtime/buffer.h"

namespace graft {

/// A stream's buffer for a new file that is going to be synced. Large files go straight to the disk
/// (O_DIRECT), where the file system allows it: filling the page cache first can take several times as long
/// as the disk does.
class DiskWriter final : public std::streambuf {
 public:
  /// It borrows the descriptor.
  explicit DiskWriter(int descriptor);

  /// Writes what is left. If this or an earlier write has failed, it gives false and sets errno.
  bool finish();

 private:
  int_type overflow(int_type next) override;
  bool write_buffer();
  void set_direct(bool is_direct);

  int descriptor_;
  runtime::Buffer buffer_;
  bool is_direct_ = false;
  bool has_written_ = false;
  int failure_ = 0;  ///< The errno of the write that failed.
};

}  // namespace graft
