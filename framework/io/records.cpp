#include "framework/io/records.h"

#include <array>
#include <istream>
#include <ostream>

#include <absl/crc/crc32c.h>

#include "framework/io/bytes.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

// Masked, so that bytes which hold checksums of their own are protected as well as any.
uint32_t checksum(std::string_view bytes) {
  constexpr int tfrecord_rotation = 15;
  constexpr uint32_t tfrecord_offset = 0xa282ead8;
  return std::rotr(crc32c(bytes), tfrecord_rotation) + tfrecord_offset;
}

void write_checked(std::ostream& out, std::string_view bytes) { out << bytes << bytes_of(checksum(bytes)); }

}  // namespace

uint32_t crc32c(std::string_view bytes) { return static_cast<uint32_t>(absl::ComputeCrc32c(bytes)); }

uint32_t extend_crc32c(uint32_t checksum, std::string_view bytes) {
  return static_cast<uint32_t>(absl::ExtendCrc32c(absl::crc32c_t{checksum}, bytes));
}

uint32_t extend_crc32c_by_zeros(uint32_t checksum, size_t count) {
  return static_cast<uint32_t>(absl::ExtendCrc32cByZeroes(absl::crc32c_t{checksum}, count));
}

void write_record(std::ostream& out, std::string_view payload) {
  write_checked(out, bytes_of(uint64_t{payload.size()}));
  write_checked(out, payload);
}

RecordReader::RecordReader(std::istream& in, std::string name)
    : in_(in), name_(std::move(name)), start_(in.tellg()) {
  size_ = static_cast<int64_t>(in_.seekg(0, std::ios::end).tellg()) - start_;
  seek(0);
}

void RecordReader::seek(int64_t position) {
  if (!in_.seekg(start_ + position)) throw file_error(name_, "cannot go to byte ", position);
  position_ = position;
}

void RecordReader::read_raw(std::span<char> bytes) {
  if (std::ssize(bytes) > remaining()) throw file_error(name_, "truncated: it ends at byte ", size_);
  if (!in_.read(bytes.data(), std::ssize(bytes))) throw file_error(name_, "cannot read at byte ", position_);
  position_ += std::ssize(bytes);
}

void RecordReader::read_checked(std::span<char> bytes) {
  const int64_t first = position_;
  std::array<char, sizeof(uint32_t)> stored;
  read_raw(bytes);
  read_raw(stored);
  if (load_number<uint32_t>(stored.data()) != checksum({bytes.data(), bytes.size()})) {
    throw file_error(name_, "damaged: bytes ", first, " to ", position_, " do not match their checksum");
  }
}

int64_t RecordReader::read_length(int64_t limit) {
  std::array<char, sizeof(uint64_t)> stored;
  read_checked(stored);
  const auto length = load_number<uint64_t>(stored.data());
  if (length > static_cast<uint64_t>(remaining())) {
    throw file_error(name_, "truncated: it ends at byte ", size_, ", inside a record of ", length, " bytes");
  }
  if (length > static_cast<uint64_t>(limit)) {
    throw file_error(name_, "the record at byte ", position_, " has ", length, " bytes; its limit is ",
                     limit);
  }
  return static_cast<int64_t>(length);
}

std::string RecordReader::read(int64_t limit) {
  std::string payload(read_length(limit), '\0');
  read_checked(payload);
  return payload;
}

int64_t RecordReader::read_into(std::span<char> room) {
  const int64_t length = read_length(std::ssize(room));
  read_checked(room.first(length));
  return length;
}

}  // namespace graft
