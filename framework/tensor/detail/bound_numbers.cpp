#include <atomic>

#include <graft/tensor/detail/bound_numbers.h>

namespace graft::detail {

void* BoundNumbers::fill(GraphState& state, TensorId id, double number) {
  runtime::Buffer& copy = copies_[id];
  if (copy.data() == nullptr)
    copy = runtime::Buffer(std::ssize(state.memory(id, Field::value)), "a bound number");
  state.fill(id, {copy.data(), static_cast<size_t>(copy.size())}, number);
  return copy.data();
}

void BoundNumbers::publish(GraphState& state, Bindings bindings) const {
  for (const Binding& binding : bindings) {
    if (!binding.number) continue;
    const TensorId id = Internals::id(binding.tensor);
    const runtime::Buffer& copy = copies_.at(id);
    const auto* from = reinterpret_cast<const uint32_t*>(copy.data());
    auto* to = reinterpret_cast<uint32_t*>(state.memory(id, Field::value).data());
    for (int64_t i = 0; i < copy.size() / element_bytes; ++i)
      std::atomic_ref(to[i]).store(from[i], std::memory_order_relaxed);
  }
}

}  // namespace graft::detail
