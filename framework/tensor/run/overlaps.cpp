#include "framework/tensor/run/overlaps.h"

#include <algorithm>
#include <functional>

#include "framework/runtime/forks.h"
#include "framework/tensor/detail/stored_memory.h"

namespace graft::detail {
namespace {

using Bytes = std::span<const std::byte>;

Bytes memory_of(const Binding& binding) {
  return {static_cast<const std::byte*>(binding.data),
          binding.data == nullptr ? 0 : static_cast<size_t>(binding.count * size_of(binding.type))};
}

const std::byte* start_of(Bytes bytes) { return bytes.data(); }
const std::byte* end_of(Bytes bytes) { return bytes.data() + bytes.size(); }

bool overlap(Bytes a, Bytes b) {
  return !a.empty() && !b.empty() && std::less{}(start_of(a), end_of(b)) &&
         std::less{}(start_of(b), end_of(a));
}

}  // namespace

Overlaps::Overlaps(GraphState& state, const Gathered& gathered) : state_(state), gathered_(gathered) {
  find_stored();
}

void Overlaps::find_stored() {
  weight_changes_ = state_.weight_changes;
  stored_.clear();
  for (const Use& use : gathered_.uses) {
    if (state_.tensors[use.tensor].stored == nullptr) continue;
    stored_.emplace_back(use.field == Field::value ? stored_values(state_.handle(use.tensor)).bytes
                                                   : state_.memory(use.tensor, use.field));
  }
  std::erase_if(stored_, [](Bytes bytes) { return bytes.empty(); });
  std::ranges::sort(stored_, {}, start_of);
}

bool Overlaps::is_written(const Binding& binding, const runtime::Buffer& results) const {
  const Bytes own = memory_of(binding);
  if (overlap(own, {results.data(), static_cast<size_t>(results.size())}) || overlap(own, copies_))
    return true;
  // If any stored tensor overlaps it, the first one that ends after its start does.
  const auto stored = std::ranges::upper_bound(stored_, start_of(own), {}, end_of);
  if (stored != stored_.end() && overlap(own, *stored)) return true;
  return std::ranges::any_of(outputs_, [&](const Binding* output) {
    return output != &binding && overlap(own, memory_of(*output));
  });
}

Bindings Overlaps::resolve(Bindings bindings, const runtime::Buffer& results) {
  if (weight_changes_ != state_.weight_changes) {
    const runtime::ForkDelay takes_locks;
    find_stored();
  }
  outputs_.clear();
  for (const Binding& binding : bindings) {
    if (binding.is_output) outputs_.push_back(&binding);
  }
  size_t bytes = 0;
  for (const Binding& binding : bindings) {
    if (!is_written(binding, results)) continue;
    if (binding.is_output) {
      throw Error(text("the output ", state_.describe(state_.id_of(binding.tensor)),
                       " overlaps another output, or memory that the routine uses: give it its own"));
    }
    bytes += memory_of(binding).size();
  }
  if (bytes == 0) return bindings;

  resolved_.assign(bindings.begin(), bindings.end());
  spare_.resize(bytes);
  std::byte* next = spare_.data();
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (!is_written(bindings[i], results)) continue;
    resolved_[i].data = next;
    next = std::ranges::copy(memory_of(bindings[i]), next).out;
  }
  std::swap(copies_, spare_);
  return {resolved_};
}

}  // namespace graft::detail
