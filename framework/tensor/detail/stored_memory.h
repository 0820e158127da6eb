#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "framework/tensor/tensor.h"

// The memory of stored tensors, for Graft's own code.
//
// A frozen f32 parameter that gets its first values as bf16 or f16 is *narrow*: it is held in that type. It
// is *widened* to f32, for good, once anything needs it so. That is the only time that memory moves, and
// narrow memory is never handed to the user.
//
// Unlike `Tensor::bytes`, the functions here leave a tensor narrow, and its version known.

namespace graft::detail {

/// The values of a narrow parameter. The graph and each plan that reads them hold them, so a run on another
/// thread can finish while the parameter is widened.
struct NarrowValues {
  explicit NarrowValues(ElementType held_as) : type(held_as) {}
  NarrowValues(const NarrowValues&) = delete;
  NarrowValues& operator=(const NarrowValues&) = delete;
  ~NarrowValues();

  ElementType type;
  std::optional<std::span<std::byte>> bytes;  ///< From the first use on.
  bool was_widened = false;
};

/// A stored tensor's values, as it holds them.
struct StoredValues {
  ElementType type = ElementType::f32;
  std::span<std::byte> bytes;
  std::shared_ptr<const NarrowValues> narrow;  ///< Keeps narrow bytes valid.

  int64_t count() const { return std::ssize(bytes) / size_of(type); }
};

// Reading and writing

/// To read. They are allocated and initialised on first use.
StoredValues stored_values(const Tensor& tensor);

/// The type in which the tensor would hold new values of the `offered` type: that one, or else its own.
ElementType type_to_hold(const Tensor& tensor, ElementType offered);
/// Memory of that type, all of which the caller is about to write. No initializer runs.
StoredValues values_to_overwrite(const Tensor& tensor, ElementType offered);

/// Gives the tensor new values of its own type or a narrow one, which `write` puts into the bytes it gets.
void overwrite(const Tensor& tensor, ElementType type,
               const std::function<void(std::span<std::byte>)>& write);
void overwrite(const Tensor& tensor, ElementType type, std::span<const std::byte> values);

// Narrow parameters

/// Lets a parameter count as frozen, for its storage and its products, until a routine wants its gradient.
/// `is_frozen` does not change, so a program can still train it.
void keep_for_inference(const Tensor& parameter);
/// Whether it is frozen, or kept for inference.
bool counts_as_frozen(const GraphState& state, TensorId id);

/// Null unless the tensor is narrow.
std::shared_ptr<NarrowValues> narrow_values(const GraphState& state, TensorId id);
/// Their bytes, allocated and initialised on first use.
std::span<std::byte> narrow_memory(GraphState& state, TensorId id, NarrowValues& narrow);

/// Does nothing to a tensor that is not narrow.
void widen(GraphState& state, TensorId id);
/// Widens the parameter, and ends its being kept for inference.
void prepare_to_train(GraphState& state, TensorId id);

// Versions

/// While a parameter's version stays the same, so do its values. There is none once the user has been handed
/// its memory, and none for other kinds of tensor. Any thread may ask.
std::optional<uint64_t> version_of(const GraphState& state, TensorId id);
void advance_version(GraphState& state, TensorId id);
void note_handed_out(GraphState& state, TensorId id);

}  // namespace graft::detail
