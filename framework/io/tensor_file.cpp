#include "framework/io/tensor_file.h"

#include <algorithm>
#include <set>

#include "framework/io/bytes.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "framework/io/torch_names.h"

namespace graft {
namespace {

void check_size(const TensorInfo& info, size_t bytes) {
  const std::string owner = text("tensor ", in_quotes(info.name));
  const int64_t needed = checked_count(info.dims, owner) * size_of(info.type);
  if (static_cast<int64_t>(bytes) != needed) {
    throw Error(
        text(owner, " is ", shape_text(info), " and needs ", needed, " bytes, but was given ", bytes));
  }
}

bool fits(const TensorInfo& listed, const TensorInfo& target) {
  if (listed.dims != target.dims) return false;
  if (target.type == ElementType::i64) return holds_integers(listed.type);
  return target.type == listed.type || target.type == listed.stored_type();
}

// A narrow target takes only its own type, so there it matters how the file holds the tensor.
std::string difference_text(TensorInfo listed, const TensorInfo& target) {
  if (is_narrow(target.type)) listed.type = listed.stored_type();
  return text(target.name, " (", shape_text(listed), " in the file, ", shape_text(target), " in the model)");
}

std::string listing(std::string_view heading, std::span<const std::string> items) {
  if (items.empty()) return "";
  constexpr size_t most_shown = 20;
  const size_t shown = std::min(items.size(), most_shown);
  std::string line = text("\n  ", heading, ": ", join(items.first(shown), ", "));
  if (shown < items.size()) line += text(" and ", items.size() - shown, " more");
  return line;
}

}  // namespace

Array TensorToSave::array() const {
  return {Blob(), as_chars(bytes), {.type = held_type(), .dims = info.dims}};
}

bool LoadReport::left_out(const std::string& tensor) const {
  return std::ranges::count(missing, tensor) > 0 || std::ranges::count(misshapen, tensor) > 0;
}

const TensorInfo* TensorFile::find(const std::string& tensor) const {
  const auto found = index_of_.find(tensor);
  return found == index_of_.end() ? nullptr : &tensors_[found->second];
}

const TensorInfo* TensorFile::find_for(const std::string& tensor) const {
  if (const TensorInfo* stored = find(tensor)) return stored;
  for (const std::string& name : torch_names(tensor)) {
    if (const TensorInfo* stored = find(name)) return stored;
  }
  return nullptr;
}

size_t TensorFile::index_of(const std::string& tensor) const {
  if (find(tensor) == nullptr) throw file_error(name_, "has no tensor ", in_quotes(tensor));
  return index_of_.at(tensor);
}

void TensorFile::read(const std::string& tensor, std::span<std::byte> bytes) {
  const TensorToLoad target{.info = tensors_[index_of(tensor)], .bytes = bytes};
  check_size(target.info, bytes.size());
  read_tensors({&target, 1}, /*threads=*/1);
}

LoadReport TensorFile::compare(std::span<const TensorInfo> targets, const LoadOptions& options) const {
  LoadReport report;
  std::vector<std::string> shape_differences;
  std::set<std::string> wanted;
  for (const TensorInfo& info : targets) {
    wanted.insert(info.name);
    if (const auto counter = torch_counter_beside(info.name)) wanted.insert(*counter);
  }
  for (const TensorInfo& info : targets) {
    const TensorInfo* stored = find_for(info.name);
    // A tensor that is found under PyTorch's name goes to the first target that claims it.
    const bool is_renamed = stored != nullptr && stored->name != info.name;
    const bool is_anothers = is_renamed && !wanted.insert(stored->name).second;
    if (stored == nullptr || is_anothers) {
      report.missing.push_back(info.name);
    } else if (!fits(*stored, info)) {
      report.misshapen.push_back(info.name);
      shape_differences.push_back(difference_text(*stored, info));
    }
  }
  for (const TensorInfo& stored : tensors_) {
    if (!stored.is_training_state && !wanted.contains(stored.name)) report.extra.push_back(stored.name);
  }

  std::string refused;
  if (!options.allow_missing) refused += listing("missing from the file", report.missing);
  if (!options.allow_extra) refused += listing("only in the file", report.extra);
  if (!options.allow_misshapen) refused += listing("of another shape", shape_differences);
  if (!refused.empty()) throw file_error(name_, "its tensors do not match the model's", refused);
  return report;
}

LoadReport TensorFile::load(std::span<const TensorToLoad> targets, const LoadOptions& options, int threads) {
  std::vector<TensorInfo> infos;
  for (const auto& [info, bytes] : targets) {
    check_size(info, bytes.size());
    infos.push_back(info);
  }
  LoadReport report = compare(infos, options);
  std::vector<TensorToLoad> found;
  for (TensorToLoad target : targets) {
    if (report.left_out(target.info.name)) continue;
    target.info.name = find_for(target.info.name)->name;
    found.push_back(std::move(target));
  }
  read_tensors(found, threads);
  return report;
}

int64_t TensorFile::add(TensorInfo info, bool needs_i64) {
  const std::string owner = text(name_, ": tensor ", in_quotes(info.name));
  const int64_t count = checked_count(info.dims, owner);
  if (!index_of_.emplace(info.name, tensors_.size()).second) throw Error(owner + " is stored twice");
  const ElementType stored = info.stored_type();
  info.type = needs_i64 ? ElementType::i64 : type_of_32_bits(stored);
  if (stored != info.type) info.stored_as = stored;
  tensors_.push_back(std::move(info));
  return count * size_of(stored);
}

void check_savable(std::span<const TensorToSave> tensors) {
  std::set<std::string_view> names;
  for (const TensorToSave& tensor : tensors) {
    const TensorInfo& info = tensor.info;
    if (tensor.held_as && (info.type != ElementType::f32 || holds_integers(*tensor.held_as))) {
      throw Error(text("tensor ", in_quotes(info.name), " is ", to_string(info.type),
                       ", and cannot be held as ", to_string(*tensor.held_as)));
    }
    check_size({.name = info.name, .type = tensor.held_type(), .dims = info.dims}, tensor.bytes.size());
    if (!names.insert(info.name).second) throw Error(text("two tensors are named ", in_quotes(info.name)));
  }
}

std::vector<std::span<std::byte>> regions_of(std::span<const TensorToLoad> targets) {
  std::vector<std::span<std::byte>> regions;
  for (const TensorToLoad& target : targets) regions.push_back(target.bytes);
  return regions;
}

std::string shape_text(const TensorInfo& info) {
  return text(to_string(info.type), ' ', dims_text(info.dims));
}

}  // namespace graft
