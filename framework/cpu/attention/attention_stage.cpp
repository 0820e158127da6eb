// Deals an attention's strips out to its tasks. Under a causal mask the last strips have the most keys, so
// the parts take turns, forth and back, from the last strip on. With 8 strips in 2 parts:
//
//   part 0: strips 7, 4, 3, 0          part 1: strips 6, 5, 2, 1

#include "framework/cpu/attention/attention_stage.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/attention/run_strip.h"
#include "framework/cpu/attention/tiling.h"

namespace graft::cpu {
namespace attention {
namespace {

class AttentionStage : public runtime::Stage {
 public:
  AttentionStage(const ir::ClosedFunction& code, const runtime::Slicing& slicing,
                 const runtime::Backend& backend)
      : form_(ir::attention_of(code.function.body)),
        parts_(slicing.tasks / form_.outer_points()),
        inner_points_(form_.inner_points()),
        strip_queries_(strip_queries(form_)),
        strips_(divide_up(form_.queries(), strip_queries_)) {
    const std::vector<Pass> passes = cut_into_passes(code.function.body);
    hidden_ = HiddenKeys::of(passes, form_, code);
    const StripSource source{.code = code,
                             .form = form_,
                             .passes = passes,
                             .hidden = hidden_ ? &*hidden_ : nullptr,
                             .parts = parts_,
                             .backend = backend,
                             .slicing = slicing};
    if (form_.queries() >= strip_queries_) codes_.push_back(compile_strip(source, strip_queries_));
    if (const int64_t rest = form_.queries() % strip_queries_) codes_.push_back(compile_strip(source, rest));
    for (const StripCode& each : codes_) scratch_bytes = std::max(scratch_bytes, each.offsets.end);
    implementation = codes_.front().implementation;
  }

  void run(const runtime::StageContext& context, runtime::Slice tasks) override {
    std::vector<KnownKeys> known_keys(hidden_ ? static_cast<size_t>(strips_) : 0);
    // Strips of both sizes number their views alike.
    std::vector<const float*> moderate_keys(codes_.front().views.all().size());
    ir::Extents point(form_.space.size() + 1);
    ir::Extents next_point = point;

    Turn turn{.task = tasks.begin};
    move_to(turn, point);
    while (turn.task < tasks.begin + tasks.count) {
      const Turn next = after(turn);
      const bool has_next = next.task < tasks.begin + tasks.count;
      if (has_next) move_to(next, next_point);
      const bool is_full = point[form_.iterators.query] + strip_queries_ <= form_.queries();
      const StripCode& code = is_full ? codes_.front() : codes_.back();
      const Strip strip{.point = point.data(),
                        .next_point = has_next ? next_point.data() : nullptr,
                        .is_first_of_task = turn.round == 0,
                        .visible = visible_keys(point, code.queries, known_keys, context),
                        .moderate_keys = moderate_keys.data()};
      run_strip(code, strip, context);
      turn = next;
      std::swap(point, next_point);
    }
  }

 private:
  // A task gets one strip in each round of the deal.
  struct Turn {
    int64_t task = 0;
    int64_t round = 0;
  };
  // What the last strip of the same queries saw. Heads mostly share their mask.
  struct KnownKeys {
    int64_t mask_number = -1;
    runtime::Slice visible;
  };

  int64_t place_in_deal(Turn turn) const {
    const int64_t part = turn.task % parts_;
    const bool goes_back = turn.round % 2 == 1;
    return turn.round * parts_ + (goes_back ? parts_ - 1 - part : part);
  }

  Turn after(Turn turn) const {
    const Turn next{.task = turn.task, .round = turn.round + 1};
    return place_in_deal(next) < strips_ * inner_points_ ? next : Turn{.task = turn.task + 1};
  }

  void set_axes(const std::vector<size_t>& axes, int64_t number, ir::Extents& point) const {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      point[*axis] = number % form_.space[*axis];
      number /= form_.space[*axis];
    }
  }

  void move_to(Turn turn, ir::Extents& point) const {
    const int64_t place = place_in_deal(turn);
    set_axes(form_.outer_axes, turn.task / parts_, point);
    set_axes(form_.inner_axes, place % inner_points_, point);
    point[form_.iterators.query] = (strips_ - 1 - place / inner_points_) * strip_queries_;
    point.back() = turn.task % parts_;
  }

  runtime::Slice visible_keys(const ir::Extents& point, int64_t queries, std::vector<KnownKeys>& known_keys,
                              const runtime::StageContext& context) const {
    if (!hidden_) return {.count = form_.keys()};
    KnownKeys& known = known_keys[static_cast<size_t>(point[form_.iterators.query] / strip_queries_)];
    const int64_t mask_number = hidden_->mask_number(point.data());
    if (known.mask_number != mask_number)
      known = {.mask_number = mask_number, .visible = hidden_->visible(point.data(), queries, context)};
    return known.visible;
  }

  ir::Attention form_;
  int64_t parts_;
  int64_t inner_points_;
  int64_t strip_queries_;
  int64_t strips_;
  std::optional<HiddenKeys> hidden_;
  // For full strips, and then for the last one if it is shorter.
  std::vector<StripCode> codes_;
};

}  // namespace
}  // namespace attention

std::unique_ptr<runtime::Stage> make_attention_stage(const ir::ClosedFunction& code,
                                                     const runtime::Slicing& slicing,
                                                     const runtime::Backend& backend) {
  return std::make_unique<attention::AttentionStage>(code, slicing, backend);
}

}  // namespace graft::cpu
