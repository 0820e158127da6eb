#include "framework/tensor/run/bound_numbers.h"

#include <atomic>

#include "framework/base/elements.h"
#include "framework/base/standard_floats.h"

namespace graft::detail {

void* BoundNumbers::fill(GraphState& state, TensorId id, ExactNumber number) {
  runtime::Buffer& copy = copies_[id];
  if (copy.data() == nullptr)
    copy = runtime::Buffer(std::ssize(state.memory(id, Field::value)), "a bound number");
  const StandardFloats standard;
  state.require_holdable(id, number);
  const ElementType type = state.tensors[id].type;
  fill_elements(type, copy.data(), copy.size() / size_of(type), number);
  return copy.data();
}

void BoundNumbers::publish(GraphState& state, Bindings bindings) const {
  for (const Binding& binding : bindings) {
    if (!binding.number) continue;
    const TensorId id = Internals::id(binding.tensor);
    const runtime::Buffer& copy = copies_.at(id);
    std::byte* memory = state.memory(id, Field::value).data();
    with_stored_type(state.tensors[id].type, [&]<class Stored>(Stored) {
      const auto* from = reinterpret_cast<const Stored*>(copy.data());
      auto* to = reinterpret_cast<Stored*>(memory);
      for (size_t i = 0; i < static_cast<size_t>(copy.size()) / sizeof(Stored); ++i)
        std::atomic_ref(to[i]).store(from[i], std::memory_order_relaxed);
    });
  }
}

}  // namespace graft::detail
