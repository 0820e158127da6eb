#include "framework/runtime/joins.h"

#include <algorithm>
#include <map>

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"

namespace graft::runtime {

Joins::Joins(const KernelSchedule& kernel) {
  collect_copies(kernel);
  if (!copies_.empty()) cut_into_parts(kernel.parts.size());
}

void Joins::rename(const Renaming& renaming) {
  for (std::vector<Copy>& copies : copies_) {
    for (Copy& copy : copies) copy.partial.node = renaming.at(copy.partial.node);
  }
}

void Joins::collect_copies(const KernelSchedule& kernel) {
  std::map<ir::NodeId, size_t> target_of_node;
  for (size_t thread = 0; thread < kernel.parts.size(); ++thread) {
    for (const Share& share : kernel.parts[thread]) {
      for (const Partial& partial : kernel.sections[share.section].partials) {
        const auto [target, is_new] = target_of_node.try_emplace(partial.node, copies_.size());
        if (is_new) copies_.emplace_back();
        copies_[target->second].push_back({.partial = partial, .thread = thread});
      }
    }
  }
}

// Goes through the targets' elements, and starts another part whenever one has read its share.
void Joins::cut_into_parts(size_t most_parts) {
  // Fewer elements are read in less time than it takes to hand them to another thread.
  constexpr int64_t smallest_share = 4096;
  // Threads should not write to the same cache line, and copies are read in whole vectors.
  constexpr int64_t floats_in_line = alignment / sizeof(float);

  int64_t total = 0;
  for (const std::vector<Copy>& copies : copies_)
    total += copies.front().partial.elements * std::ssize(copies);
  const int64_t share = std::max(divide_up(total, static_cast<int64_t>(most_parts)), smallest_share);

  int64_t room = 0;
  for (size_t target = 0; target < copies_.size(); ++target) {
    const int64_t copies = std::ssize(copies_[target]);
    const int64_t elements = copies_[target].front().partial.elements;
    for (int64_t first = 0; first < elements;) {
      if (room <= 0) {
        parts_.emplace_back();
        room = share;
      }
      const int64_t count = std::min(round_up(divide_up(room, copies), floats_in_line), elements - first);
      parts_.back().push_back({.target = target, .elements = {.begin = first, .count = count}});
      room -= count * copies;
      first += count;
    }
  }
}

int64_t Joins::elements(size_t part) const {
  int64_t total = 0;
  for (const Piece& piece : parts_[part]) total += piece.elements.count * std::ssize(copies_[piece.target]);
  return total;
}

void Joins::run(size_t part, const Backend& backend, void* const* addresses,
                std::span<std::byte* const> workspaces) const {
  for (const Piece& piece : parts_[part]) {
    const std::vector<Copy>& copies = copies_[piece.target];
    void* const target = addresses[static_cast<size_t>(copies.front().partial.node)];
    // Of several sections that share a target, any one may be the one that drops its old value.
    const auto resetting = std::ranges::find_if(copies, [](const Copy& copy) { return copy.partial.reset; });
    if (resetting != copies.end()) resetting->partial.reset_target(target, piece.elements);
    for (const Copy& copy : copies)
      copy.partial.join(backend, workspaces[copy.thread], target, piece.elements);
  }
}

}  // namespace graft::runtime
