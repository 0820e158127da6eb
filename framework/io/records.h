#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

// Checksummed records, framed as in TFRecord files. Checkpoints and TensorBoard logs are made of them.

namespace graft {

uint32_t crc32c(std::string_view bytes);

/// The checksum of some bytes and then these, from that of the first ones.
uint32_t extend_crc32c(uint32_t checksum, std::string_view bytes);
uint32_t extend_crc32c_by_zeros(uint32_t checksum, size_t count);

/// The caller checks the stream's state.
void write_record(std::ostream& out, std::string_view payload);

/// Reads records from a stream that can seek. Throws on any damage, naming the file and the byte.
class RecordReader {
 public:
  /// Positions count from where the stream stands.
  RecordReader(std::istream& in, std::string name);

  int64_t position() const { return position_; }
  int64_t remaining() const { return size_ - position_; }
  void seek(int64_t position);

  /// Bytes outside any record.
  void read_raw(std::span<char> bytes);

  /// The next record, which may be up to `limit` bytes long.
  std::string read(int64_t limit);

  /// Puts the next record at the start of `room`, and returns its length.
  int64_t read_into(std::span<char> room);

 private:
  int64_t read_length(int64_t limit);
  void read_checked(std::span<char> bytes);

  std::istream& in_;
  std::string name_;
  int64_t start_ = 0;
  int64_t size_ = 0;
  int64_t position_ = 0;
};

}  // namespace graft
