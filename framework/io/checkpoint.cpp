#include "framework/io/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "framework/base/elements.h"
#include "framework/io/atomic_file.h"
#include "framework/io/bytes.h"
#include "framework/io/checkpoint_header.h"
#include "framework/io/file_error.h"
#include "framework/io/records.h"
#include "framework/runtime/first_touch.h"

namespace graft {
namespace {

constexpr std::string_view magic = "GRAFTCKP";
constexpr int64_t max_header_bytes = 64 << 20;  // A damaged length must not ask for all memory.
constexpr int64_t max_chunk_bytes = 1 << 20;    // Of a record, so that a small buffer can check any tensor.

// Format versions.
constexpr uint32_t first_with_lora_settings = 3;
constexpr uint32_t first_with_more_types = 4;

// The oldest format whose readers understand all of the checkpoint.
uint32_t lowest_version_for(const CheckpointHeader& header) {
  const auto is_neither_f32_nor_i32 = [](const TensorInfo& each) {
    return each.type != type_of_32_bits(each.type);
  };
  if (std::ranges::any_of(header.tensors, is_neither_f32_nor_i32)) return first_with_more_types;
  const Metadata& metadata = header.metadata;
  // Older readers would pass over these, and give the adapters another scale or other layers.
  if (metadata.model.contains("lora_alpha") || metadata.model.contains("lora_on"))
    return first_with_lora_settings;
  return metadata.preprocessing ? metadata.preprocessing->format_version : 1;
}

void write_data(std::ostream& out, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size() && out; done += max_chunk_bytes) {
    write_record(out, bytes.substr(done, max_chunk_bytes));
  }
}

void write_records(std::ostream& out, const Metadata& metadata, std::span<const TensorToSave> tensors) {
  check_savable(tensors);
  CheckpointHeader header{.metadata = metadata};
  for (const TensorToSave& tensor : tensors) {
    header.tensors.push_back(tensor.info);
    header.tensors.back().type = tensor.held_type();
  }
  const std::string header_bytes = serialize_checkpoint_header(header);
  if (std::ssize(header_bytes) > max_header_bytes) {
    throw Error(text("a checkpoint's names and metadata may take ", bytes_text(max_header_bytes), ", not ",
                     bytes_text(std::ssize(header_bytes))));
  }

  out << magic;
  write_record(out, bytes_of(lowest_version_for(header)));
  write_record(out, header_bytes);
  for (const TensorToSave& tensor : tensors) write_data(out, as_chars(tensor.bytes));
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
  std::vector<char> buffer(std::min(max_chunk_bytes, records_->remaining()));
  for (TensorInfo& info : header.tensors) {
    data_positions_.push_back(records_->position());
    const ElementType stored = info.type;
    verify_data(add(std::move(info), /*needs_i64=*/stored == ElementType::i64), stored, buffer);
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

// Narrow numbers are widened a record at a time.
void Checkpoint::verify_data(int64_t bytes, ElementType stored, std::span<char> buffer) {
  for (int64_t left = bytes; left > 0;) {
    left -= records_->read_into(buffer.first(std::min(left, std::ssize(buffer))));
    if (is_narrow(stored) && left % size_of(stored) != 0)
      throw file_error(name(), "damaged: a record ends within a number, at byte ", records_->position());
  }
}

void Checkpoint::read_tensors(std::span<const TensorToLoad> targets, int threads) {
  runtime::fetch_pages(regions_of(targets), threads);
  for (const auto& [info, bytes] : targets) {
    const size_t index = index_of(info.name);
    const ElementType stored = tensors()[index].stored_type();
    records_->seek(data_positions_[index]);
    if (info.type == stored) {
      read_as_stored(bytes);
      if (stored == ElementType::boolean) make_bools(bytes);
    } else {
      read_widened(stored, info.type, bytes);
    }
  }
}

void Checkpoint::read_as_stored(std::span<std::byte> bytes) {
  std::span<char> room(reinterpret_cast<char*>(bytes.data()), bytes.size());
  while (!room.empty()) room = room.subspan(records_->read_into(room));
}

void Checkpoint::read_widened(ElementType stored, ElementType wide, std::span<std::byte> bytes) {
  std::string pending;  // A record of i32 may end within a number.
  while (!bytes.empty()) {
    const int64_t bytes_left = std::ssize(bytes) / size_of(wide) * size_of(stored);
    pending += records_->read(std::min(max_chunk_bytes, bytes_left));
    const int64_t count = std::ssize(pending) / size_of(stored);
    const std::string_view numbers = std::string_view(pending).substr(0, count * size_of(stored));
    Array(Blob(), numbers, {.type = stored, .dims = {count}})
        .read_as(wide, 0, bytes.first(count * size_of(wide)));
    bytes = bytes.subspan(count * size_of(wide));
    pending.erase(0, numbers.size());
  }
}

}  // namespace graft
