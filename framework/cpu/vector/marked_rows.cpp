#include "framework/cpu/vector/marked_rows.h"

#include <algorithm>
#include <utility>

#include "framework/cpu/vector/row_by_row.h"
#include "framework/ir/assignment.h"
#include "framework/ir/marked_load.h"

namespace graft::cpu {
namespace {

// Whether the access is `marks[r]`, for the nest's row r.
bool is_mark_of_row(const ir::Access& access, const ir::Extents& space) {
  const ir::Index place = ir::address(access);
  for (size_t i = 1; i < space.size(); ++i) {
    if (place.scale(i) != 0) return false;
  }
  return place.scale(0) == 1 && place.offset == 0;
}

bool asks_mark_of_row(const ir::Expr& expr, const ir::Extents& space) {
  return ir::is_marked_load(expr) && !expr.on_integers && is_mark_of_row(expr.condition().access, space);
}

ir::NodeId first_marks_in(const runtime::Nest& nest) {
  ir::NodeId marks = ir::NodeId::none;
  for (const ir::Assignment& assignment : nest) {
    ir::iter(assignment.value, [&](const ir::Expr& expr) {
      if (marks == ir::NodeId::none && asks_mark_of_row(expr, assignment.space))
        marks = expr.condition().access.node;
    });
  }
  return marks;
}

runtime::Nest specialised(runtime::Nest nest, ir::NodeId marks, bool has_mark) {
  for (ir::Assignment& assignment : nest) {
    ir::map(assignment.value, [&](ir::Expr& expr) {
      if (!asks_mark_of_row(expr, assignment.space) || expr.condition().access.node != marks) return;
      ir::Expr chosen = has_mark ? expr.if_true() : expr.if_false();
      expr = std::move(chosen);
    });
  }
  return nest;
}

// For one row.
class MarkedRowStage : public runtime::Stage {
 public:
  MarkedRowStage(ir::NodeId marks, std::unique_ptr<Stage> with_mark, std::unique_ptr<Stage> without_mark)
      : marks_(marks), with_mark_(std::move(with_mark)), without_mark_(std::move(without_mark)) {
    scratch_bytes = std::max(with_mark_->scratch_bytes, without_mark_->scratch_bytes);
    implementation = "marked rows";
  }

  void run(const runtime::StageContext& context, runtime::Slice row) override {
    const bool has_mark = *context[marks_].at<float>(row.begin) != 0;
    Stage& version = has_mark ? *with_mark_ : *without_mark_;
    version.run(context, row);
  }

 private:
  ir::NodeId marks_;
  std::unique_ptr<Stage> with_mark_;
  std::unique_ptr<Stage> without_mark_;
};

}  // namespace

std::optional<MarkedNest> split_by_marks(const runtime::Nest& nest, const ir::Nodes& nodes) {
  const ir::Extents& space = nest.front().space;
  if (!ir::is_worth_marking(space[0], ir::product(space) / space[0])) return std::nullopt;
  const ir::NodeId marks = first_marks_in(nest);
  if (marks == ir::NodeId::none || !holds_full_floats(nodes[marks].type)) return std::nullopt;

  // A load that pads or looks up decides more than its value, so it cannot be left out.
  const auto is_plain = [&](const ir::Assignment& assignment) {
    return assignment.target.node != marks && !ir::has_lookups(assignment) &&
           !ir::has_padding(assignment, space);
  };
  if (!std::ranges::all_of(nest, is_plain)) return std::nullopt;
  return MarkedNest{.marks = marks,
                    .with_mark = specialised(nest, marks, /*has_mark=*/true),
                    .without_mark = specialised(nest, marks, /*has_mark=*/false)};
}

std::unique_ptr<runtime::Stage> choose_by_marks(ir::NodeId marks, std::unique_ptr<runtime::Stage> with_mark,
                                                std::unique_ptr<runtime::Stage> without_mark) {
  return row_by_row(std::make_unique<MarkedRowStage>(marks, std::move(with_mark), std::move(without_mark)));
}

}  // namespace graft::cpu
