#include "framework/tensor/detail/stored_memory.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/base/standard_floats.h"
#include "framework/runtime/resident_memory.h"
#include "framework/tensor/detail/constant_init.h"
#include "framework/tensor/detail/state.h"

namespace graft::detail {
namespace {

// Anything smaller stays in the cache as f32 too.
constexpr int64_t least_elements_to_narrow = 4096;

Stored& stored_of(const GraphState& state, TensorId id) {
  if (const auto& stored = state.tensors[id].stored) return *stored;
  throw Error(
      text(state.describe(id), " is not stored in the graph: read it from a routine that computes it"));
}

int64_t stored_elements(GraphState& state, TensorId id) {
  const Shape shape = state.shape_of(id);
  if (shape.elements().is_number()) return shape.elements().number();
  throw Error(
      text(state.describe(id), " is stored, so its shape ", to_string(shape), " cannot depend on a symbol"));
}

std::span<std::byte> allocate(GraphState& state, TensorId id, ElementType type) {
  const int64_t bytes = (Size(stored_elements(state, id)) * size_of(type)).number();
  const TensorRecord& record = state.tensors[id];
  if (record.kind != TensorKind::constant) {
    const std::scoped_lock lock(state.solving);
    return state.pool.take(bytes, state.describe(id));
  }
  record.stored->constant_memory = runtime::Buffer(bytes, state.describe(id));
  state.constant_bytes += bytes;
  return {record.stored->constant_memory.data(), static_cast<size_t>(bytes)};
}

// An `Init` makes floats, which any other type takes by way of a buffer.
std::span<std::byte> first_values(GraphState& state, TensorId id, ElementType type) {
  const std::span<std::byte> memory = allocate(state, id, type);
  const TensorRecord& record = state.tensors[id];
  const Initializer& init = record.stored->init;
  if (!init) return memory;

  const StandardFloats standard;
  const Shape shape = state.shape_of(id);
  const int64_t count = shape.elements().number();
  const auto key = stream_key(state.options.seed, record.name);
  if (type == ElementType::f32) {
    init({reinterpret_cast<float*>(memory.data()), static_cast<size_t>(count)}, shape, key);
  } else if (const auto* constant = init.target<ConstantInit>()) {
    // A float would round a large integer.
    fill_elements(type, memory.data(), count, constant->value);
  } else {
    std::vector<float> values(count);
    init(values, shape, key);
    write_elements<float>(type, memory.data(), values);
  }
  return memory;
}

void widen_into(std::span<std::byte> floats, ElementType type, std::span<const std::byte> narrow) {
  with_stored_type(type, [&]<class Number>(Number) {
    const auto* const numbers = reinterpret_cast<const Number*>(narrow.data());
    std::transform(numbers, numbers + narrow.size() / sizeof(Number), reinterpret_cast<float*>(floats.data()),
                   [](Number number) { return static_cast<float>(number); });
  });
}

// Matrices are nearly all of a large model, and matmuls read them narrow at no cost. Convolutions do not.
bool is_worth_narrowing(GraphState& state, TensorId id) {
  return state.shape_of(id).rank() == 2 && stored_elements(state, id) >= least_elements_to_narrow;
}

}  // namespace

NarrowValues::~NarrowValues() {
  if (was_widened) runtime::return_pages(*bytes);
}

std::span<std::byte> GraphState::memory(TensorId id, Field field) {
  Stored& stored = stored_of(*this, id);
  if (field == Field::grad) {
    if (!tensors[id].has_grad) throw Error(text(describe(id), " has no gradient"));
    if (!stored.grad) stored.grad = allocate(*this, id, ElementType::f32);
    return *stored.grad;
  }
  widen(*this, id);
  if (!stored.value) stored.value = first_values(*this, id, tensors[id].type);
  return *stored.value;
}

// Reading and writing

StoredValues stored_values(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  const TensorId id = Internals::id(tensor);
  if (const auto narrow = narrow_values(*state, id))
    return {.type = narrow->type, .bytes = narrow_memory(*state, id, *narrow), .narrow = narrow};
  return {.type = tensor.type(), .bytes = state->memory(id, Field::value)};
}

ElementType type_to_hold(const Tensor& tensor, ElementType offered) {
  const auto state = Internals::state(tensor);
  const TensorId id = Internals::id(tensor);
  if (const auto narrow = narrow_values(*state, id)) return narrow->type == offered ? offered : tensor.type();
  const bool is_narrow_float = offered == ElementType::bf16 || offered == ElementType::f16;
  const bool may_narrow = !stored_of(*state, id).value && counts_as_frozen(*state, id);
  return is_narrow_float && may_narrow && is_worth_narrowing(*state, id) ? offered : tensor.type();
}

StoredValues values_to_overwrite(const Tensor& tensor, ElementType offered) {
  const auto state = Internals::state(tensor);
  const TensorId id = Internals::id(tensor);
  Stored& stored = stored_of(*state, id);
  const ElementType type = type_to_hold(tensor, offered);
  if (type != tensor.type()) {
    if (stored.narrow == nullptr) stored.narrow = std::make_shared<NarrowValues>(type);
    if (!stored.narrow->bytes) stored.narrow->bytes = allocate(*state, id, type);
  } else if (stored.narrow != nullptr && stored.narrow->bytes) {
    widen(*state, id);
  } else if (!stored.value) {
    stored.value = allocate(*state, id, type);
    stored.narrow = nullptr;
  }
  advance_version(*state, id);
  return stored_values(tensor);
}

void overwrite(const Tensor& tensor, ElementType type,
               const std::function<void(std::span<std::byte>)>& write) {
  const StoredValues target = values_to_overwrite(tensor, type);
  if (target.type == type) return write(target.bytes);
  std::vector<std::byte> narrow(target.count() * size_of(type));
  write(narrow);
  widen_into(target.bytes, type, narrow);
}

void overwrite(const Tensor& tensor, ElementType type, std::span<const std::byte> values) {
  overwrite(tensor, type, [&](std::span<std::byte> bytes) { std::ranges::copy(values, bytes.begin()); });
}

// Narrow parameters

void keep_for_inference(const Tensor& parameter) {
  const auto state = Internals::state(parameter);
  stored_of(*state, Internals::id(parameter)).is_for_inference = true;
  ++state->weight_changes;
}

bool counts_as_frozen(const GraphState& state, TensorId id) {
  const Stored& stored = stored_of(state, id);
  return stored.is_frozen || stored.is_for_inference;
}

std::shared_ptr<NarrowValues> narrow_values(const GraphState& state, TensorId id) {
  if (state.tensors[id].kind != TensorKind::parameter) return nullptr;  // Runs come here, and take no lock.
  const std::scoped_lock lock(state.solving);
  return stored_of(state, id).narrow;
}

std::span<std::byte> narrow_memory(GraphState& state, TensorId id, NarrowValues& narrow) {
  if (!narrow.bytes) narrow.bytes = first_values(state, id, narrow.type);
  return *narrow.bytes;
}

void widen(GraphState& state, TensorId id) {
  const std::shared_ptr<NarrowValues> narrow = narrow_values(state, id);
  if (narrow == nullptr) return;
  const std::scoped_lock lock(state.solving);
  if (narrow->was_widened) return;  // By another thread, just now.

  const std::span<const std::byte> values = narrow_memory(state, id, *narrow);
  Stored& stored = stored_of(state, id);
  stored.value = allocate(state, id, ElementType::f32);
  widen_into(*stored.value, narrow->type, values);
  narrow->was_widened = true;
  stored.narrow = nullptr;
  state.returned_bytes += std::ssize(values);
  ++state.weight_changes;
}

void prepare_to_train(GraphState& state, TensorId id) {
  widen(state, id);
  if (std::exchange(stored_of(state, id).is_for_inference, false)) ++state.weight_changes;
}

// Versions

std::optional<uint64_t> version_of(const GraphState& state, TensorId id) {
  if (state.tensors[id].kind != TensorKind::parameter) return std::nullopt;
  Stored& stored = stored_of(state, id);
  if (std::atomic_ref(stored.is_handed_out).load()) return std::nullopt;
  return std::atomic_ref(stored.version).load();
}

void advance_version(GraphState& state, TensorId id) { ++std::atomic_ref(stored_of(state, id).version); }

void note_handed_out(GraphState& state, TensorId id) {
  std::atomic_ref(stored_of(state, id).is_handed_out).store(true);
}

}  // namespace graft::detail
