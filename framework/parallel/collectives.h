#pragma once

#include <algorithm>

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

/// Every rank's values, of any number, one after another in rank order.
template <class Value>
  requires std::is_trivially_copyable_v<Value>
std::vector<Value> concatenate_over_ranks(Communicator& ranks, std::vector<Value> own) {
  if (ranks.size() == 1) return own;
  const std::vector<size_t> sizes = all_gather(ranks, own.size());
  own.resize(std::ranges::max(sizes));  // The ranks must send equal amounts.
  std::vector<Value> padded(own.size() * sizes.size());
  ranks.all_gather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(padded)));

  std::vector<Value> all;
  for (size_t rank = 0; rank < sizes.size(); ++rank) {
    const auto part = std::span(padded).subspan(rank * own.size(), sizes[rank]);
    all.insert(all.end(), part.begin(), part.end());
  }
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
