#include "framework/io/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "framework/io/atomic_file.h"
#include "framework/io/bytes.h"
#include "framework/io/checkpoint_header.h"
#include "framework/io/file_error.h"
#include "framework/io/halved_floats.h"
#include "framework/io/records.h"

namespace graft {
namespace {

constexpr std::string_view magic = "GRAFTCKP";
constexpr int64_t max_header_bytes = 64 << 20;   // A damaged length must not ask for all memory.
constexpr int64_t max_chunk_bytes = 1 << 20;     // Of a record, so that a small buffer can check any tensor.
constexpr size_t halved_chunk_bytes = 64 << 10;  // It stays in the cache from halving to writing.
constexpr size_t least_bytes_to_halve = 4 << 10;

// Format versions.
constexpr uint32_t first_with_lora_settings = 3;
constexpr uint32_t first_with_halved_tensors = 3;

// The oldest format whose readers understand all of the checkpoint.
uint32_t lowest_version_for(const Metadata& metadata) {
  // Older readers would pass over these, and give the adapters another scale or other layers.
  if (metadata.model.contains("lora_alpha") || metadata.model.contains("lora_on"))
    return first_with_lora_settings;
  return metadata.preprocessing ? metadata.preprocessing->format_version : 1;
}

bool is_worth_halving(const TensorToSave& tensor) {
  return tensor.info.type == ElementType::f32 && tensor.bytes.size() >= least_bytes_to_halve &&
         can_halve(tensor.bytes);
}

void write_whole(std::ostream& out, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size() && out; done += max_chunk_bytes) {
    write_record(out, bytes.substr(done, max_chunk_bytes));
  }
}

void write_halved(std::ostream& out, std::span<const std::byte> floats) {
  std::vector<std::byte> buffer(std::min(floats.size() / 2, halved_chunk_bytes));
  while (!floats.empty() && out) {
    const std::span<std::byte> halves = std::span(buffer).first(std::min(buffer.size(), floats.size() / 2));
    halve(floats.first(2 * halves.size()), halves);
    write_record(out, as_chars(halves));
    floats = floats.subspan(2 * halves.size());
  }
}

void write_records(std::ostream& out, const Metadata& metadata, std::span<const TensorToSave> tensors) {
  check_savable(tensors);
  CheckpointHeader header{.metadata = metadata};
  const uint32_t version = lowest_version_for(metadata);
  for (const TensorToSave& tensor : tensors) {
    header.tensors.push_back(tensor.info);
    if (version >= first_with_halved_tensors && is_worth_halving(tensor))
      header.halved.insert(tensor.info.name);
  }
  const std::string header_bytes = serialize_checkpoint_header(header);
  if (std::ssize(header_bytes) > max_header_bytes) {
    throw Error(text("a checkpoint's names and metadata may take ", bytes_text(max_header_bytes), ", not ",
                     bytes_text(std::ssize(header_bytes))));
  }

  out << magic;
  write_record(out, bytes_of(version));
  write_record(out, header_bytes);
  for (const TensorToSave& tensor : tensors) {
    if (header.halved.contains(tensor.info.name)) {
      write_halved(out, tensor.bytes);
    } else {
      write_whole(out, as_chars(tensor.bytes));
    }
  }
}

}  // namespace

void write_checkpoint(const std::string& path, const Metadata& metadata,
                      std::span<const TensorToSave> tensors) {
  write_atomically(path, [&](std::ostream& out) { write_records(out, metadata, tensors); });
}

void write_checkpoint(std::ostream& out, const Metadata& metadata, std::span<const TensorToSave> tensors) {
  write_records(out, metadata, tensors);
  if (!out.flush()) throw Error("cannot write the checkpoint: the stream failed");
}

Checkpoint::Checkpoint(const std::string& path)
    : TensorFile(path), own_stream_(std::make_unique<std::ifstream>(path, std::ios::binary)) {
  if (!*own_stream_) throw os_error(path, "open");
  if (std::filesystem::is_directory(path)) throw file_error(path, "is a folder, not a checkpoint");
  open(*own_stream_);
}

Checkpoint::Checkpoint(std::istream& in, const std::string& name) : TensorFile(name) { open(in); }

Checkpoint::~Checkpoint() = default;

void Checkpoint::open(std::istream& in) {
  if (!in) throw file_error(name(), "cannot read: the stream has failed");
  const bool can_seek = in.tellg() >= 0;
  if (!can_seek) {
    std::ostringstream copy;
    copy << in.rdbuf();
    own_stream_ = std::make_unique<std::istringstream>(std::move(copy).str());
  }
  records_ = std::make_unique<RecordReader>(can_seek ? in : *own_stream_, name());

  read_version();
  CheckpointHeader header = parse_checkpoint_header(records_->read(max_header_bytes), version_, name());
  metadata_ = std::move(header.metadata);
  halved_ = std::move(header.halved);
  std::vector<char> buffer(std::min(max_chunk_bytes, records_->remaining()));
  for (TensorInfo& info : header.tensors) {
    data_positions_.push_back(records_->position());
    const bool is_halved = halved_.contains(info.name);
    verify_data(add(std::move(info)), is_halved, buffer);
  }
  if (records_->remaining() > 0) {
    throw file_error(name(), "damaged: it goes on after its last tensor, at byte ", records_->position());
  }
}

void Checkpoint::read_version() {
  if (records_->remaining() == 0) throw file_error(name(), "is empty, not a checkpoint");
  std::string start(std::min(std::ssize(magic), records_->remaining()), '\0');
  records_->read_raw(start);
  if (!magic.starts_with(start)) throw file_error(name(), "is not a Graft checkpoint");

  const std::string record = records_->read(sizeof(version_));
  if (record.size() == sizeof(version_)) version_ = load_number<uint32_t>(record.data());
  if (version_ == 0) throw file_error(name(), "damaged: it has no format version");
  if (version_ > checkpoint_version) {
    throw file_error(name(), "has checkpoint format version ", version_,
                     ", and this Graft reads up to version ", checkpoint_version, "; use a newer Graft");
  }
}

void Checkpoint::verify_data(int64_t bytes, bool is_halved, std::span<char> buffer) {
  for (int64_t left = is_halved ? bytes / 2 : bytes; left > 0;) {
    left -= records_->read_into(buffer.first(std::min(left, std::ssize(buffer))));
    if (is_halved && left % 2 != 0)
      throw file_error(name(), "damaged: a record ends within a number, at byte ", records_->position());
  }
}

void Checkpoint::read_tensor(size_t index, ElementType /*type*/, std::span<std::byte> bytes) {
  records_->seek(data_positions_[index]);
  if (halved_.contains(tensors()[index].name)) return read_halved(bytes);
  std::span<char> room(reinterpret_cast<char*>(bytes.data()), bytes.size());
  while (!room.empty()) room = room.subspan(records_->read_into(room));
}

void Checkpoint::read_halved(std::span<std::byte> floats) {
  while (!floats.empty()) {
    const std::string halves = records_->read(std::min(max_chunk_bytes, std::ssize(floats) / 2));
    restore_halved(std::as_bytes(std::span(halves)), floats.first(2 * halves.size()));
    floats = floats.subspan(2 * halves.size());
  }
}

}  // namespace graft
