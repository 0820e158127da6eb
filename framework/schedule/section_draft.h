#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "framework/ir/rows.h"
#include "framework/schedule/cost_model.h"

namespace graft::scheduler {

/// A section that the fuser is still adding to. It knows how its assignments touch each node, and so which
/// cuts would be left if others joined them.
class SectionDraft {
 public:
  /// `number` is the fuser's name for the assignment.
  SectionDraft(const ir::Assignment& assignment, size_t number, const ir::Nodes& nodes,
               const Machine& machine);

  /// Whether this one, which follows the others, should make one section with them. It always can, by giving
  /// up on slices.
  bool pays_to_join(const std::vector<const SectionDraft*>& earlier, const Machine& machine) const;
  void absorb(const SectionDraft& other);

  /// Whether the two touch the same nodes only to read them, or to accumulate into threads' copies of them.
  bool can_run_beside(const SectionDraft& earlier) const;
  bool has_partials() const;

  const cost::Load& load() const { return load_; }
  const std::vector<size_t>& members() const { return members_; }

 private:
  /// How the assignments touch one node.
  struct Usage {
    /// If all accesses have this one.
    std::optional<ir::Window> window;
    /// If all accesses accumulate into threads' copies, which this joins.
    std::optional<ir::Accumulator> partial;
    bool is_written = false;
    bool is_reset = false;
  };
  using Agreement = bool (*)(const Usage& later, const Usage& earlier);

  static bool are_partials(const Usage& later, const Usage& earlier);
  static bool are_cut_alike(const Usage& later, const Usage& earlier);

  void add(ir::NodeId node, const Usage& usage);
  /// Whether they agree on each node that both touch and either writes.
  bool agrees_with(const SectionDraft& earlier, Agreement agree) const;

  std::vector<size_t> members_;
  std::unordered_map<ir::NodeId, Usage> usages_;
  cost::Load load_;
};

}  // namespace graft::scheduler
