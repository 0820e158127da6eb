#include "framework/io/tensor_file.h"

#include <algorithm>
#include <set>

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

std::string listing(std::string_view heading, std::span<const std::string> items) {
  if (items.empty()) return "";
  constexpr size_t most_shown = 20;
  const size_t shown = std::min(items.size(), most_shown);
  std::string line = text("\n  ", heading, ": ", join(items.first(shown), ", "));
  if (shown < items.size()) line += text(" and ", items.size() - shown, " more");
  return line;
}

}  // namespace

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
  const size_t index = index_of(tensor);
  check_size(tensors_[index], bytes.size());
  read_tensor(index, tensors_[index].type, bytes);
}

bool TensorFile::fits(const TensorInfo& listed, const TensorInfo& target) const {
  if (listed.dims != target.dims) return false;
  return target.type == listed.type || target.type == stored_type(index_of(listed.name));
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
      shape_differences.push_back(
          text(info.name, " (", shape_text(*stored), " in the file, ", shape_text(info), " in the model)"));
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

LoadReport TensorFile::load(std::span<const TensorToLoad> targets, const LoadOptions& options) {
  std::vector<TensorInfo> infos;
  for (const auto& [info, bytes] : targets) {
    check_size(info, bytes.size());
    infos.push_back(info);
  }
  LoadReport report = compare(infos, options);
  for (const auto& [info, bytes] : targets) {
    if (!report.left_out(info.name)) read_tensor(index_of(find_for(info.name)->name), info.type, bytes);
  }
  return report;
}

int64_t TensorFile::add(TensorInfo info) {
  const std::string owner = text(name_, ": tensor ", in_quotes(info.name));
  const int64_t count = checked_count(info.dims, owner);
  if (!index_of_.emplace(info.name, tensors_.size()).second) throw Error(owner + " is stored twice");
  tensors_.push_back(std::move(info));
  return count * size_of(tensors_.back().type);
}

void check_savable(std::span<const TensorToSave> tensors) {
  std::set<std::string_view> names;
  for (const auto& [info, bytes] : tensors) {
    check_size(info, bytes.size());
    if (!names.insert(info.name).second) throw Error(text("two tensors are named ", in_quotes(info.name)));
  }
}

std::string shape_text(const TensorInfo& info) {
  return text(to_string(info.type), ' ', dims_text(info.dims));
}

}  // namespace graft
