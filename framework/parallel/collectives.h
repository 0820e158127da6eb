#pragma once

#include "framework/runtime/communicator.h"

// Plain data between the ranks, outside assignment code. Every rank makes the same calls in the same order.

namespace graft {

/// Every rank's value, in rank order.
template <class Value>
  requires std::is_trivially_copyable_v<Value>
std::vector<Value> all_gather(Communicator& ranks, const Value& own) {
  std::vector<Value> all(ranks.size());
  ranks.all_gather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
  return all;
}

/// Replaces a plain value, or a string or vector of any length, with rank 0's.
template <class Value>
void broadcast(Communicator& ranks, Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    ranks.broadcast(std::as_writable_bytes(std::span(&value, 1)));
  } else {
    size_t size = value.size();
    broadcast(ranks, size);
    value.resize(size);
    ranks.broadcast(std::as_writable_bytes(std::span(value)));
  }
}

/// Whether it holds on any rank.
bool on_any_rank(Communicator& ranks, bool holds);

/// Adds in rank order, so all get the same bits.
double sum_over_ranks(Communicator& ranks, double own);

/// Returns once every rank has called it.
void wait_for_all(Communicator& ranks);

}  // namespace graft
