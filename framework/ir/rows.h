#pragma once

#include <optional>

#include "framework/ir/code.h"

/// Whether assignments can be cut along their first iterator, their *rows*, so that a thread takes a slice of
/// rows through one assignment after another. Whether that pays is a question for the scheduler.
///
/// Two assignments can share a slice only if each row of one touches just what that row of the other does.
namespace graft::ir {

/// Which addresses belong to which row. Accesses with equal windows never cross each other's cuts.
///
/// The addresses from `phase` on come in periods. Each period is cut into equal parts, one for each row.
/// With 8 rows `b`, and `i < 100`:
///
///     y[b, i]       of [8, 100]      period 800, phase 0     row b has 100 b to 100 b + 99
///     y[n]          for n < 800      period 800, phase 0     the same, a hundred rows `n` for each `b`
///     h[t, b, i]    of [5, 8, 100]   period 800, phase 0     row b has its part of each of the 5 periods
///     z[b + 1, i]   of [9, 100]      period 800, phase 100
///     w[i, b]       of [100, 8]      period 8, phase 0       row b has every eighth element
///     bias[i]                        none                    all rows touch the same elements
struct Window {
  int64_t period = 0;
  int64_t phase = 0;

  bool operator==(const Window&) const = default;
};

std::optional<Window> row_window(const Access& access, const Extents& space);

/// About how many elements of one period the access touches.
int64_t reach(const Access& access, const Extents& space, const Window& window);

/// Whether the window cuts the node into consecutive parts.
inline bool is_whole(const std::optional<Window>& window, const Node& node) {
  return window == Window{.period = node.elements(), .phase = 0};
}

/// Whether each row writes, and resets, only elements of its own.
bool writes_own_rows(const Assignment& assignment, const Nodes& nodes);

/// Whether the rows meet in the target, as in `bias.grad[i] += g[b, i]`, in such a way that each thread could
/// accumulate into a copy of it, and the copies be joined at the end.
bool reduces_over_rows(const Assignment& assignment, const Nodes& nodes);

/// The accumulator that joins such copies: what each thread has subtracted from 0 is added up.
Accumulator joining(Accumulator accumulator);

}  // namespace graft::ir
