#include "framework/io/safetensors.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ostream>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "framework/io/atomic_file.h"
#include "framework/io/bytes.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "framework/runtime/first_touch.h"

namespace graft {
namespace {

using Json = nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";
constexpr uint64_t max_json_bytes = 100'000'000;  // The format's own limit.
constexpr int max_json_depth = 8;                 // A sound header has three levels.

struct Entry {
  std::string name;
  ArrayLayout layout;
  int64_t begin = 0;
  int64_t end = 0;
};

bool starts_an_object(std::string_view json) {
  const size_t start = json.find_first_not_of(" \t\n\r");
  return start != std::string_view::npos && json[start] == '{';
}

std::string_view header_of(const Blob& file) {
  const std::string_view bytes = file.bytes();
  if (bytes.size() <= sizeof(uint64_t))
    throw file_error(file.name(), "truncated: it ends at byte ", bytes.size());
  const auto length = load_number<uint64_t>(bytes.data());
  const std::string_view rest = bytes.substr(sizeof(length));
  if (!starts_an_object(rest) || length > max_json_bytes)
    throw file_error(file.name(), "is not a safetensors file");
  if (length > rest.size())
    throw file_error(file.name(), "truncated: it ends in its header, at byte ", bytes.size());
  return rest.substr(0, length);
}

// A first pass that builds nothing. The parser alone would follow any nesting, and keep the last of two
// tensors of one name.
void check_structure(std::string_view header, const std::string& file) {
  std::set<std::string> names;
  std::ignore = Json::parse(header, [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_json_depth) throw file_error(file, "damaged header: it is nested too deeply");
    if (event != Json::parse_event_t::key) return true;
    if (depth == 1 && !names.insert(parsed).second) {
      throw file_error(file, "tensor ", in_quotes(parsed.get<std::string>()), " is stored twice");
    }
    return false;
  });
}

std::vector<int64_t> sizes_in(const Json& entry, const char* key, const std::string& owner) {
  const auto is_size = [](const Json& item) { return item.is_number_unsigned() && item.get<int64_t>() >= 0; };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
    throw Error(text(owner, " has no list of sizes as its '", key, '\''));
  }
  return *list;
}

Entry parse_entry(const std::string& name, const Json& entry, const std::string& file) {
  const std::string owner = text(file, ": tensor ", in_quotes(name));
  const std::vector<int64_t> dims = sizes_in(entry, "shape", owner);
  const std::vector<int64_t> offsets = sizes_in(entry, "data_offsets", owner);
  const std::string dtype = entry.value("dtype", "");
  const std::optional<ElementType> type = find_element_type(&ElementInfo::safetensors_name, dtype);
  if (!type) throw Error(text(owner, " has the dtype ", in_quotes(dtype), ", which Graft cannot read"));
  const int64_t needed = checked_count(dims, owner) * size_of(*type);
  if (offsets.size() != 2 || offsets[1] - offsets[0] != needed) {
    throw Error(text(owner, " needs ", needed, " bytes, but its offsets are ", dims_text(offsets)));
  }
  return {.name = name, .layout = {.type = *type, .dims = dims}, .begin = offsets[0], .end = offsets[1]};
}

// The format allows no overlap and no gap. `entries` are in the order of their data.
void check_tiling(const std::vector<Entry>& entries, int64_t data_bytes, const std::string& file) {
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      throw file_error(file, "tensor ", in_quotes(entry.name), " starts at offset ", entry.begin,
                       ", but the data before it ends at ", covered);
    }
    covered = entry.end;
  }
  if (covered != data_bytes) {
    throw file_error(file, covered > data_bytes ? "truncated" : "too long", ": its tensors need ", covered,
                     " bytes, and there are ", data_bytes);
  }
}

// A number that is too large must show when the file is opened, and not halfway through a load.
bool has_integer_past_i32(const Array& array) {
  if (!array.holds_integers()) return false;
  bool found = false;
  read_in_pieces<int64_t>(array, [&](int64_t, std::span<const int64_t> piece) {
    found = found || std::ranges::any_of(piece, [](int64_t each) { return !std::in_range<int32_t>(each); });
  });
  return found;
}

void write_elements_of(const TensorToSave& tensor, std::ostream& out) {
  if (!tensor.held_as) {
    out << as_chars(tensor.bytes);
    return;
  }
  read_in_pieces<float>(
      tensor.array(), [&](int64_t, std::span<const float> piece) { out << as_chars(std::as_bytes(piece)); });
}

std::string header_for(std::span<const TensorToSave> tensors, const Settings& metadata,
                       const std::string& file) {
  Json header = Json::object();
  size_t offset = 0;
  for (const TensorToSave& tensor : tensors) {
    const TensorInfo& info = tensor.info;
    const size_t bytes = checked_count(info.dims, info.name) * size_of(info.type);
    if (info.name == metadata_key) throw file_error(file, "no tensor may be named ", in_quotes(info.name));
    header[info.name] = {{"dtype", element_info(info.type).safetensors_name},
                         {"shape", info.dims},
                         {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  if (!metadata.empty()) header[metadata_key] = metadata;
  try {
    const std::string json = header.dump();
    constexpr size_t alignment = 8;  // Readers that map the file want the data aligned.
    const size_t padding = (alignment - json.size() % alignment) % alignment;
    return json + std::string(padding, ' ');
  } catch (const Json::type_error&) {
    throw file_error(file, "tensor names and metadata must be UTF-8");
  }
}

}  // namespace

Safetensors::Safetensors(const Blob& file) : TensorFile(file.name()) {
  const std::string_view header = header_of(file);
  const std::string_view data = file.bytes().substr(sizeof(uint64_t) + header.size());
  std::vector<Entry> entries;
  try {
    check_structure(header, name());
    const Json parsed = Json::parse(header);
    for (const auto& [key, value] : parsed.items()) {
      if (key != metadata_key) {
        entries.push_back(parse_entry(key, value, name()));
      } else if (!value.is_null()) {
        metadata_ = value;
      }
    }
  } catch (const Json::exception& error) {
    throw file_error(name(), "damaged header: ", error.what());
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  check_tiling(entries, std::ssize(data), name());

  for (const auto& [tensor, layout, begin, end] : entries) {
    const Array& array = arrays_.emplace_back(file, data.substr(begin, end - begin), layout);
    add({.name = tensor, .type = layout.type, .dims = layout.dims}, has_integer_past_i32(array));
  }
}

const Array& Safetensors::array(const std::string& tensor) const { return arrays_[index_of(tensor)]; }

// Each piece of the file is given back once it is read, so that a model is never in memory twice.
void Safetensors::read_tensors(std::span<const TensorToLoad> targets, int threads) {
  runtime::fill_in_pieces(regions_of(targets), threads, [&](const runtime::MemoryPiece& piece) {
    const TensorInfo& info = targets[piece.region].info;
    const Array& stored = array(info.name);
    const int64_t first = static_cast<int64_t>(piece.offset) / size_of(info.type);
    stored.read_as(info.type, first, piece.bytes);
    stored.release(first, std::ssize(piece.bytes) / size_of(info.type));
  });
}

void write_safetensors(const std::string& path, std::span<const TensorToSave> tensors,
                       const Settings& metadata) {
  check_savable(tensors);
  // With the widest types first, each tensor starts at a multiple of its element's size.
  std::vector<TensorToSave> in_order(tensors.begin(), tensors.end());
  std::ranges::stable_sort(in_order, std::greater{},
                           [](const TensorToSave& each) { return size_of(each.info.type); });
  const std::string header = header_for(in_order, metadata, path);
  write_atomically(path, [&](std::ostream& out) {
    out << bytes_of(uint64_t{header.size()}) << header;
    for (const TensorToSave& tensor : in_order) write_elements_of(tensor, out);
  });
}

bool is_safetensors_path(const std::string& path) { return path.ends_with(".safetensors"); }

}  // namespace graft
