#include "framework/io/training_state.h"

#include <algorithm>
#include <vector>

#include "framework/io/file_error.h"

namespace graft {
namespace {

bool has_last_part(const std::string& name, const std::string& part) { return name.ends_with('.' + part); }
std::string scope_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

template <class Number>
std::vector<Number> read_all(TensorFile& file, const std::string& name, size_t count) {
  std::vector<Number> values(count);
  file.read(name, std::as_writable_bytes(std::span(values)));
  return values;
}

bool is_like(const TensorInfo& stored, const Tensor& tensor) {
  return stored.type == tensor.type() && stored.dims == tensor.dims();
}

// How many of the checksums agree, from the first on.
ptrdiff_t likeness(const Tensor& identity, TensorFile& file, const std::string& stored) {
  const std::span<const int32_t> own = identity.integers();
  const std::vector<int32_t> saved = read_all<int32_t>(file, stored, own.size());
  return std::ranges::mismatch(own, saved).in1 - own.begin();
}

// "optimizer2" and "optimizer" are of one kind.
std::string kind_of(const std::string& name) { return name.substr(0, name.find_first_of(".0123456789")); }

// The first identity in the file that is more like this one than the one of its own name. Null if none is.
const TensorInfo* better_match_for(const Tensor& identity, TensorFile& file) {
  const std::string name = identity.name();
  const TensorInfo* namesake = file.find(name);
  if (namesake == nullptr || !is_like(*namesake, identity)) return nullptr;

  const ptrdiff_t to_beat = likeness(identity, file, name);
  for (const TensorInfo& other : file.tensors()) {
    const bool is_of_same_kind =
        has_last_part(other.name, identity_name) && kind_of(other.name) == kind_of(name);
    if (is_of_same_kind && is_like(other, identity) && likeness(identity, file, other.name) > to_beat)
      return &other;
  }
  return nullptr;
}

bool is_of_version_0_2(const TensorFile& file) {
  return file.find("optimizer.step") != nullptr && file.find(text("optimizer.", identity_name)) == nullptr;
}

}  // namespace

bool is_identity(const Tensor& tensor) {
  const bool is_counted = tensor.saved() == Saved::with_training && holds_integers(tensor.type());
  return is_counted && has_last_part(tensor.name(), identity_name);
}

void require_same_order(std::span<const Tensor> tensors, TensorFile& file) {
  for (const Tensor& tensor : tensors) {
    if (!is_identity(tensor)) continue;
    const TensorInfo* better = better_match_for(tensor, file);
    if (better == nullptr) continue;
    throw file_error(file.name(), "the state of '", scope_of(tensor.name()), "' was saved as that of '",
                     scope_of(better->name), "': make them in the order of the program that saved it");
  }
}

bool is_newer_than(const TensorFile& file, const Tensor& tensor) {
  const std::string name = tensor.name();
  if (tensor.saved() != Saved::with_training || file.find(name) != nullptr || !is_of_version_0_2(file))
    return false;
  const std::string scope = scope_of(name);
  const bool has_owner = file.find(scope + ".step") != nullptr || file.find(scope + ".started") != nullptr;
  if (is_identity(tensor) || has_last_part(name, missed_steps_name)) return has_owner;
  return tensor.rank() == 0;  // An average's count, or a scalar that a step reads.
}

void migrate(const Tensor& tensor, TensorFile& file) {
  const std::string name = tensor.name();
  const std::string started = scope_of(name) + ".started";
  if (has_last_part(name, missed_steps_name)) tensor.fill(0);
  if (has_last_part(name, "step") && file.find(started) != nullptr)
    tensor.fill(read_all<float>(file, started, 1)[0]);
}

}  // namespace graft
