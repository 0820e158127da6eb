#pragma once

#include <functional>
#include <map>
#include <set>
#include <utility>

#include "framework/tensor/detail/state.h"

/// Copies a part of an operator's code, to run on other tensors.
namespace graft::detail {

/// A tensor's value or its gradient.
using Array = std::pair<TensorId, Field>;
using Arrays = std::set<Array>;

inline Array array_of(const Ref& ref) { return {ref.id(), ref.field}; }

Arrays arrays_read(const Steps& steps);
Arrays arrays_written(const Steps& steps);

/// The steps, with those that `replace` gives for each assignment. A loop that ends up empty is left out.
Steps replace_assigns(const Steps& steps, const std::function<Steps(const Assign&)>& replace);
Steps statements_where(const Steps& steps, const std::function<bool(const Assign&)>& is_kept);

/// The statements that write the wanted arrays, or anything from which those are computed.
Steps statements_for(const Steps& steps, Arrays wanted);

/// The statement after each of its refs, lookups too, and each of its indices has passed these functions.
Assign rewritten(Assign assign, const std::function<void(Ref&)>& on_ref,
                 const std::function<void(IndexTerms&)>& on_index = {});

/// The steps with other arrays in place of these. Each has the shape of the one that it replaces, so all
/// statements keep their projections. Random numbers stay the same.
Steps renamed(GraphState& state, const Steps& steps, const std::map<Array, Array>& replacements);

/// A new temporary of the operator `owner`.
Tensor add_temporary(GraphState& state, TensorId owner, const std::string& role, const Shape& shape,
                     ElementType type = ElementType::f32);
/// One that can stand in for the array.
Array temporary_like(GraphState& state, TensorId owner, const Array& model);

}  // namespace graft::detail
