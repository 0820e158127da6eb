// Takes a thread through the strips of its tasks. tiling.h says which those are, hidden_keys which keys each
// can skip, strip_code compiles the statements for a strip, and run_strip runs them.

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
        deal_(form_, parts_),
        strip_queries_(strip_queries(form_)) {
    std::vector<Pass> passes = cut_into_passes(code.function);
    hidden_ = HiddenKeys::of(passes, form_, code);
    reuse_squares(passes, code.function);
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
    const int64_t strips_in_head = divide_up(form_.queries(), strip_queries_);
    std::vector<KnownKeys> known_keys(hidden_ ? static_cast<size_t>(strips_in_head) : 0);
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

  Turn after(Turn turn) const {
    const Turn next{.task = turn.task, .round = turn.round + 1};
    return deal_.gives(next.task % parts_, next.round) ? next : Turn{.task = turn.task + 1};
  }

  void set_axes(const std::vector<size_t>& axes, int64_t number, ir::Extents& point) const {
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      point[*axis] = number % form_.space[*axis];
      number /= form_.space[*axis];
    }
  }

  void move_to(Turn turn, ir::Extents& point) const {
    const int64_t part = turn.task % parts_;
    set_axes(form_.outer_axes, turn.task / parts_, point);
    set_axes(form_.inner_axes, deal_.inner_point(part, turn.round), point);
    point[form_.iterators.query] = deal_.first_query(part, turn.round);
    point.back() = part;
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
  Deal deal_;
  int64_t strip_queries_;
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
