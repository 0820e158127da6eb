#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "framework/io/descriptor.h"

namespace graft::cli {

/// A download on disk, which may hold its first bytes from an earlier try.
class IncompleteFile {
 public:
  /// Throws if the disk has no room for the rest.
  IncompleteFile(const std::filesystem::path& path, int64_t full_size);

  int64_t size() const { return size_; }
  void append(std::string_view bytes);
  void clear();
  /// Makes the bytes last through a power cut.
  void sync() const;

 private:
  std::string path_;
  Descriptor file_;
  int64_t size_ = 0;
};

}  // namespace graft::cli
