#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"

namespace graft {

class RecordReader;

/// The newest format that this Graft reads. It writes the oldest one that holds a checkpoint's contents.
inline constexpr uint32_t checkpoint_version = 4;

/// Saves atomically: whatever goes wrong, `path` holds the old checkpoint or the new one. The tensors are
/// written straight from the caller's memory, and equal contents give equal bytes.
void write_checkpoint(const std::string& path, const Metadata& metadata,
                      std::span<const TensorToSave> tensors);
void write_checkpoint(std::ostream& out, const Metadata& metadata, std::span<const TensorToSave> tensors);

/// An open checkpoint. Opening reads it once through a small buffer and throws if any byte is wrong or
/// missing; tensors are then read straight into the caller's memory.
class Checkpoint final : public TensorFile {
 public:
  explicit Checkpoint(const std::string& path);

  /// Reads from where the stream stands to its end; errors call it `name`. The stream must outlive this
  /// object. One that cannot seek is copied into memory.
  Checkpoint(std::istream& in, const std::string& name);

  ~Checkpoint() override;

  uint32_t version() const { return version_; }
  const Metadata& metadata() const { return metadata_; }

 private:
  void open(std::istream& in);
  void read_version();
  void verify_data(int64_t bytes, ElementType stored, std::span<char> buffer);
  void read_tensors(std::span<const TensorToLoad> targets, int threads) override;
  void read_as_stored(std::span<std::byte> bytes);
  void read_widened(ElementType stored, ElementType wide, std::span<std::byte> bytes);

  std::unique_ptr<std::istream> own_stream_;
  std::unique_ptr<RecordReader> records_;
  uint32_t version_ = 0;
  Metadata metadata_;
  std::vector<int64_t> data_positions_;
};

}  // namespace graft
