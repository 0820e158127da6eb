#pragma once

#include <unordered_map>

#include "framework/ir/rows.h"

namespace graft::scheduler {

/// A section that the fuser is still adding to, with all that decides whether more may join it.
class SectionDraft {
 public:
  SectionDraft(const ir::Assignment& assignment, size_t number, const ir::Nodes& nodes);

  /// Whether this one, which follows the others, should make one section with them. It always can, by giving
  /// up on slices, so this weighs the loss of threads and cache against a kernel of its own.
  bool pays_to_join(const std::vector<const SectionDraft*>& earlier, int threads) const;
  void absorb(SectionDraft other);

  /// A library call that is too thin to slice and big enough for threads: oneDNN must have them all.
  bool needs_whole_kernel(int threads) const;
  /// Whether the two touch the same nodes only to read them, or to accumulate into threads' copies of them.
  bool can_run_beside(const SectionDraft& other) const;
  bool has_partials() const;

  int64_t rows() const { return load_.rows; }
  const std::vector<size_t>& members() const { return members_; }

 private:
  struct Usage {
    std::optional<ir::Window> window;        ///< If all accesses have this one.
    std::optional<ir::Accumulator> partial;  ///< If all accesses reduce over the rows with this.
    bool is_written = false;
    bool is_reset = false;
  };
  struct Load {
    int64_t rows = 1;
    int64_t max_slices = 1;
    int64_t largest = 0;  ///< Elements of the largest node that slices cut.
    double microseconds = 0;
    bool has_library = false;

    void add(const Load& other);
    int64_t slices() const { return std::min(rows, max_slices); }
    bool has_work_for_threads() const { return slices() > 1 && microseconds > ir::fork_microseconds / 2; }
    double wall_microseconds(int threads) const;
  };

  void add(ir::NodeId node, const Usage& usage);
  template <class Agree>
  bool agrees_with(const SectionDraft& other, const Agree& agree) const;
  static bool are_partials(const Usage& later, const Usage& earlier);
  bool can_be_sliced_with(const SectionDraft& other) const;

  std::vector<size_t> members_;
  std::unordered_map<ir::NodeId, Usage> usages_;
  Load load_;
};

}  // namespace graft::scheduler
