#pragma once

#include "ops/concat.h"

namespace graft {

// Like `pad`, but with t's own elements. Each axis may be named once.

/// Mirrors t at its ends: 1 2 3, with 2 before, gives 3 2 1 2 3. A padding must be shorter than its axis.
Tensor pad_reflect(const Tensor& t, const std::vector<Padding>& paddings, Where where = Where::current());

/// Repeats t's ends: 1 2 3, with 2 before, gives 1 1 1 2 3.
Tensor pad_replicate(const Tensor& t, const std::vector<Padding>& paddings, Where where = Where::current());

}  // namespace graft
