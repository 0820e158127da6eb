#pragma once

#include <cstddef>
#include <vector>

namespace graft::to_onnx {

/// Some of a statement's iterators, by number. The order is that of an array's axes.
using Iterators = std::vector<size_t>;

bool has(const Iterators& iterators, size_t iterator);
/// The first, and then those of the second that are new. No iterator comes twice.
Iterators joined(const Iterators& first, const Iterators& second);
/// Each once, where it first occurs.
Iterators distinct(const Iterators& iterators);
/// Those of the first that are also in the second, and those that are not.
Iterators shared(Iterators first, const Iterators& second);
Iterators without(Iterators first, const Iterators& second);
bool are_distinct(const Iterators& iterators);

}  // namespace graft::to_onnx
