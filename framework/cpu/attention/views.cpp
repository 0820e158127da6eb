#include "framework/cpu/attention/views.h"

#include <algorithm>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/vector/small_integers.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::cpu::attention {
namespace {

// The iterators of a strip's loops.
constexpr size_t loop_key = 0;
constexpr size_t loop_query = 1;

ir::Access element_of(ir::NodeId node, size_t element) {
  const auto offset = static_cast<int64_t>(element);
  return {.node = node, .subscripts = {{.index = {.offset = offset}, .extent = offset + 1}}};
}

// The back end computes integers as floats where it knows them to be small. It cannot know that of a start.
bool is_exact_on_floats(const ir::Expr& expr, const ir::Extents& space) {
  if (ir::is_comparison(expr.op))
    return is_small_integer(expr.left(), space) || is_small_integer(expr.right(), space);
  return (expr.op == ir::Op::add || expr.op == ir::Op::sub || expr.op == ir::Op::abs) &&
         is_small_integer(expr, space);
}

}  // namespace

Block View::block(float* start, int64_t queries, int64_t keys) const {
  const int64_t stride = query_stride + key_stride;
  const int64_t positions = query_stride != 0 ? queries : key_stride != 0 ? keys : 1;
  if (stride == 1 && width_stride != 1)
    return {.data = start, .runs = width, .run_stride = width_stride, .run_length = positions};
  return {.data = start, .runs = positions, .run_stride = stride, .run_length = width};
}

StripViews::StripViews(const ir::Attention& form, const ir::ClosedFunction& code, int64_t queries)
    : form_(form),
      queries_(queries),
      locals_(code.function.locals.begin(), code.function.locals.end()),
      nodes_(code.nodes),
      point_(nodes_.add({.dims = {std::ssize(form.space)}, .type = ElementType::i32})),
      starts_node_(nodes_.add({})) {}

size_t StripViews::add(View view) {
  const int64_t last = view.key_stride * (form_.keys() - 1) + view.query_stride * (queries_ - 1);
  nodes_.add({.dims = {last + 1}, .type = view.type});
  views_.push_back(std::move(view));
  return views_.size() - 1;
}

size_t StripViews::view_of(const ir::Access& access, const ir::Extents& space) {
  const ir::Index whole_address = ir::address(access);
  const ir::AttentionIterators iterators = form_.iterators;
  const int64_t width = ir::depends_on(access, iterators.width) ? space[iterators.width] : 1;
  const auto known = std::ranges::find_if(views_, [&](const View& view) {
    return view.access.node == access.node && view.width == width &&
           ir::address(view.access) == whole_address;
  });
  if (known != views_.end()) return static_cast<size_t>(known - views_.begin());

  if (locals_.contains(access.node)) {
    View local{.home = View::Home::registers, .access = access, .query_stride = 1};
    if (!ir::depends_on(access, iterators.key)) return add(local);
    local.key_stride = form_.has_few_queries() ? 1 : round_up(queries_, gemm_kernels().lanes);
    if (form_.has_few_queries()) local.query_stride = spread_stride(form_.keys());
    return add(local);
  }
  const ir::Index address = runtime::affine_address(access);
  return add({.access = access,
              .address = address,
              .has_lookups = ir::has_lookups(access),
              .type = nodes_[access.node].type,
              .element_bytes = size_of(nodes_[access.node].type),
              .query_stride = address.scale(iterators.query),
              .key_stride = address.scale(iterators.key),
              .width_stride = address.scale(iterators.width),
              .width = width});
}

size_t StripViews::add_copy_of(size_t operand) {
  return add({.home = View::Home::chunk,
              .type = views_[operand].type,
              .query_stride = 1,
              .key_stride = round_up(queries_, gemm_kernels().lanes)});
}

ir::Access StripViews::access_to(size_t view) const {
  const auto node = static_cast<ir::NodeId>(first_view_node() + view);
  const ir::Index index{.scales = {views_[view].key_stride, views_[view].query_stride}};
  return {.node = node, .subscripts = {{.index = index, .extent = nodes_[node].elements()}}};
}

ir::Assignment StripViews::to_loop(const ir::Assignment& statement) {
  ir::Assignment loop{.space = {statement.space[form_.iterators.key], queries_},
                      .target = access_to(view_of(statement.target, statement.space)),
                      .accumulator = statement.accumulator,
                      .value = statement.value};
  localise(loop.value, statement.space);
  return loop;
}

void StripViews::localise(ir::Expr& expr, const ir::Extents& space) {
  if (expr.is_load()) {
    expr.access = access_to(view_of(expr.access, space));
  } else if (expr.op == ir::Op::position) {
    expr = local_position(expr.indices.front());
  } else if (expr.op == ir::Op::random) {
    std::vector<ir::Index> coordinates(space.size());
    for (size_t axis = 0; axis <= form_.iterators.query; ++axis)
      coordinates[axis].lookups = {{.source = element_of(point_, axis)}};
    coordinates[form_.iterators.query].add(ir::Index::iterator(loop_query));
    coordinates[form_.iterators.key] = ir::Index::iterator(loop_key);
    ir::substitute(expr, coordinates);
  } else {
    if (expr.on_integers && is_exact_on_floats(expr, space)) expr.on_integers = false;
    for (ir::Expr& argument : expr.args) localise(argument, space);
  }
}

ir::Expr StripViews::local_position(const ir::Index& index) {
  const ir::Index in_strip{.scales = {index.scale(form_.iterators.key), index.scale(form_.iterators.query)}};
  ir::Expr position{.op = ir::Op::position, .indices = {in_strip}};
  if (index == ir::Index().add(ir::Index::iterator(form_.iterators.key), in_strip.scale(loop_key)))
    return position;
  starts_.push_back(index);
  nodes_[starts_node_].dims = {std::ssize(starts_)};
  return ir::call(ir::Op::add, position, ir::load(element_of(starts_node_, starts_.size() - 1)));
}

}  // namespace graft::cpu::attention
