// Lowering: gathered code over tensors and symbols becomes IR over nodes and numbers. With n = 32:
//
//   y += x * w  by "bi,oi->bo"    =>    y[b, o] += x[b, i] * w[o, i]    for b < 32, o < 16, i < 784
//
// Each value and each gradient that the routine uses gets a node, and each step one statement.
//
// Needs: gathered code, whose shapes are closed, and a value for each symbol in them.

#include "framework/tensor/run/lower.h"

#include <algorithm>
#include <unordered_map>

#include "framework/base/error.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/shape/projection_cache.h"
#include "framework/tensor/detail/requirements.h"
#include "framework/tensor/detail/stored_memory.h"

namespace graft::detail {
namespace {

// Beyond this, byte offsets and sums of them could overflow.
constexpr int64_t max_elements = int64_t{1} << 46U;

struct FieldNodes {
  ir::NodeId value = ir::NodeId::none;
  ir::NodeId grad = ir::NodeId::none;

  ir::NodeId& of(Field field) { return field == Field::value ? value : grad; }
  ir::NodeId of(Field field) const { return field == Field::value ? value : grad; }
};

// It is shared, since the lazy statements that it makes hold on to it.
class Lowering : public std::enable_shared_from_this<Lowering> {
 public:
  Lowering(const GraphState& state, SizeValues sizes)
      : state_(state), sizes_(std::move(sizes)), projections_(state.solver, sizes_) {}

  void add_nodes(const std::vector<Use>& uses) {
    for (const Use& use : uses) {
      ir::Node& node = nodes[add_node(use.tensor, use.field)];
      node.standing = use.standing;
      if (use.is_handed_over) node.storage = ir::Storage::persistent;
      if (use.is_kept && node.storage == ir::Storage::temporary) node.storage = ir::Storage::output;
      for (const Requirement& requirement : state_.tensors[use.tensor].requirements) {
        check_requirement(state_, use.tensor, requirement, sizes_);
      }
    }
  }

  void add_weights(const Gathered& gathered) {
    for (const Use& use : gathered.uses) {
      const TensorId id = use.tensor;
      if (use.field != Field::value || state_.tensors[id].kind != TensorKind::parameter) continue;
      if (std::ranges::binary_search(gathered.written, id)) continue;
      const ReadWeight weight{
          .node = node(id), .is_frozen = counts_as_frozen(state_, id), .narrow = narrow_values(state_, id)};
      nodes[weight.node].is_frozen_weight = weight.is_frozen;
      if (weight.narrow != nullptr) nodes[weight.node].type = weight.narrow->type;
      weights.emplace(id, weight);
    }
  }

  void add_told_size(const Size& size) {
    const ir::Node node{
        .origin = {.name = to_string(size)}, .type = ElementType::i32, .storage = ir::Storage::input};
    told_sizes.emplace_back(size, nodes.add(node));
  }

  ir::Code lower(const Steps& steps) const {
    ir::Code code;
    code.reserve(steps.size());
    for (const Step& step : steps)
      code.push_back(std::visit([&](const auto& kind) { return lower(kind); }, step));
    return code;
  }

  ir::Nodes nodes;
  /// By tensor, the nodes of its value and of its gradient.
  std::unordered_map<TensorId, FieldNodes> ids;
  std::map<TensorId, ReadWeight> weights;
  std::vector<std::pair<Size, ir::NodeId>> told_sizes;

 private:
  static ir::Storage storage_of(const TensorRecord& record, Field field) {
    if (record.callable != nullptr) return ir::Storage::function;
    if (record.is_argument) return ir::Storage::argument;
    if (record.kind == TensorKind::constant) return ir::Storage::constant;
    if (record.stored != nullptr) return ir::Storage::persistent;
    if (record.kind == TensorKind::input && field == Field::value) return ir::Storage::input;
    return ir::Storage::temporary;
  }

  ir::NodeId add_node(TensorId id, Field field) {
    if (const ir::NodeId known = ids[id].of(field); known != ir::NodeId::none) return known;
    const TensorRecord& record = state_.tensors[id];
    ir::Origin origin{.name = record.name, .role = record.role, .where = record.where};
    if (field == Field::grad) {
      origin = {.role = ".grad", .from = add_node(id, Field::value), .where = record.where};
    } else if (record.named_by && record.name.empty()) {
      origin.from = add_node(*record.named_by, Field::value);
    }
    const ir::NodeId added = nodes.add({.origin = std::move(origin),
                                        .dims = dims_of(id),
                                        .type = field == Field::grad ? ElementType::f32 : record.type,
                                        .storage = storage_of(record, field),
                                        .is_gradient = field == Field::grad});
    const auto function = state_.scopes[record.scope].function;
    if (function && nodes[added].storage == ir::Storage::temporary) locals_[*function].push_back(added);
    ids[id].of(field) = added;
    return added;
  }

  Shape closed_shape(shape::ShapeId id) const { return state_.solver.known(id).closed(); }

  void append_dims(shape::ShapeId id, ir::Extents& dims) const {
    const OpenShape& shape = state_.solver.known(id);
    dims.reserve(dims.size() + shape.known_rank());
    for (const auto row : shape::rows) {
      for (const Axis& axis : (shape.*row).value()) dims.push_back(axis.size.evaluate(sizes_));
    }
  }

  ir::Extents dims_of(TensorId id) const {
    ir::Extents dims;
    append_dims(state_.tensors[id].shape, dims);
    double elements = 1;
    for (const int64_t dim : dims) elements *= static_cast<double>(dim);
    const bool has_negative = std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; });
    if (has_negative || elements > static_cast<double>(max_elements)) {
      const Shape shape = closed_shape(state_.tensors[id].shape);
      throw Error(text(state_.describe(id), " of shape ", to_string(shape), " would be [", join(dims, ","),
                       "], which is ", has_negative ? "negative" : "more than any machine's memory"));
    }
    return dims;
  }

  ir::NodeId node(TensorId id, Field field = Field::value) const { return ids.at(id).of(field); }

  // One statement's iterators: first those of its explicit indices, then those of its logic.
  struct Space {
    const Assign& assign;
    const shape::Projections& projections;
  };

  ir::Index lower(const IndexTerms& terms, const Space& space) const {
    ir::Index index{.offset = terms.offset.evaluate(sizes_)};
    const auto& iterators = space.assign.iterators;
    for (const auto& [scale, iterator, lookup] : terms.terms) {
      if (lookup != nullptr) {
        index.lookups.push_back({.scale = scale.evaluate(sizes_),
                                 .source = lower(*lookup, space),
                                 .reads_i64 = lookup->type() == ElementType::i64});
      } else {
        const auto which = static_cast<size_t>(std::ranges::find(iterators, iterator) - iterators.begin());
        index.add(ir::Index::iterator(which), scale.evaluate(sizes_));
      }
    }
    return index;
  }

  struct Subscripts {
    ir::Extents dims;
    std::vector<ir::Index> indices;
  };

  // The ref's explicit indices, and then those that the logic gives to the rest of its axes.
  Subscripts subscripts_of(const Ref& ref, const Space& space) const {
    Subscripts all;
    all.indices.reserve(ref.indices.size() + state_.solver.known(ref.rest).known_rank());
    all.dims.reserve(all.indices.capacity());
    for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
      const int64_t extent = ref.indexed[axis].evaluate(sizes_);
      ir::Index index = lower(ref.indices[axis], space);
      const bool is_fixed = ref.indices[axis].terms.empty();
      if (is_fixed && (index.offset < 0 || index.offset >= extent)) {
        fail(space.assign, text("position ", index.offset, " is outside axis ", axis, " of ",
                                state_.describe(ref.id()), ", of size ", extent));
      }
      all.dims.push_back(extent);
      all.indices.push_back(std::move(index));
    }
    append_dims(ref.rest, all.dims);
    for (size_t axis = 0; all.indices.size() < all.dims.size(); ++axis) {
      ir::Index index = ref.member ? space.projections.indices[*ref.member][axis] : ir::Index{};
      // The logic numbers its iterators from 0, but they come after the statement's own.
      index.scales.insert(index.scales.begin(), space.assign.iterators.size(), 0);
      all.indices.push_back(std::move(index));
    }
    return all;
  }

  ir::Access lower(const Ref& ref, const Space& space) const {
    auto [dims, indices] = subscripts_of(ref, space);
    const ir::NodeId id = node(ref.id(), ref.field);
    if (ir::product(dims) != nodes[id].elements()) {
      fail(space.assign, text(state_.describe(ref.id()), " of sizes [", join(nodes[id].dims, ","),
                              "] cannot be seen as [", join(dims, ","), ']'));
    }
    return ir::access(id, dims, std::move(indices));
  }

  // The number of the ref's element in the batch of all replicas, whose share starts at `first_sample`.
  ir::Index position_in_global_batch(const Ref& ref, const ir::Index& first_sample,
                                     const Space& space) const {
    const Shape shape = closed_shape(state_.tensors[ref.id()].shape);
    const int64_t per_sample = shape.batch.empty() ? 0 : shape.after(1).elements().evaluate(sizes_);
    auto [dims, indices] = subscripts_of(ref, space);
    ir::Index position = ir::address(ir::access(ir::NodeId::none, dims, std::move(indices)));
    position.add(first_sample, per_sample);
    return position;
  }

  ir::Expr lower(const Size& number, bool serves_i64) const {
    for (const auto& [size, node] : told_sizes) {
      if (size == number) return ir::load({.node = node});
    }
    const int64_t value = number.evaluate(sizes_);
    return serves_i64 ? ir::integer_constant(value) : ir::constant(static_cast<double>(value));
  }

  // `serves_i64` says that the term's value goes into an i64, which a size past i32 then is too.
  ir::Expr lower(const Term& term, const Space& space, bool serves_i64) const {
    if (term.size) return lower(*term.size, serves_i64);
    if (term.op == ir::Op::constant && term.is_i64) return ir::integer_constant(term.integer);
    ir::Expr expr{.op = term.op, .number = term.number};
    expr.args.reserve(term.args.size());
    const bool arguments_serve_i64 = term.is_integer && (term.is_i64 || serves_i64);
    for (const TermPtr& arg : term.args) expr.args.push_back(lower(*arg, space, arguments_serve_i64));
    if (term.is_integer && !expr.args.empty()) expr.on_integers = has_integer_arguments(expr);
    expr.is_i64 = expr.on_integers && ir::has_i64_argument(expr, nodes);
    for (const IndexTerms& index : term.indices) expr.indices.push_back(lower(index, space));
    if (term.op == ir::Op::load) expr.access = lower(*term.ref, space);
    if (term.op == ir::Op::random)
      expr.indices.back() = position_in_global_batch(*term.ref, expr.indices.back(), space);
    return expr;
  }

  // Any other size that turns out to be past i32 is a float, and so is all that is computed from it.
  bool has_integer_arguments(const ir::Expr& operation) const {
    for (size_t i = 0; i < operation.args.size(); ++i) {
      if (ir::is_value_argument(operation.op, i) && !ir::gives_integer(operation.args[i], nodes))
        return false;
    }
    return true;
  }

  [[noreturn]] void fail(const Assign& assign, const std::string& fault) const {
    throw state_.error_in(assign, fault);
  }

  ir::Statement lower(const AssignPtr& assign) const {
    if (!assign->logic) {
      const ir::NodeId target = node(assign->target.id(), assign->target.field);
      return ir::fill(nodes, target, assign->value->number, assign->where);
    }
    const Space space{.assign = *assign, .projections = projections_.of(*assign->logic)};
    ir::Assignment result{.target = lower(assign->target, space),
                          .accumulator = assign->accumulator,
                          .reset = assign->reset,
                          .value = lower(*assign->value, space, assign->target.type() == ElementType::i64),
                          .where = assign->where};
    result.space.reserve(assign->iterators.size() + space.projections.space.size());
    for (const IteratorPtr& iterator : assign->iterators)
      result.space.push_back(iterator->extent.evaluate(sizes_));
    for (const Size& extent : space.projections.space) result.space.push_back(extent.number());
    check_space(*assign, result);
    return result;
  }

  void check_space(const Assign& assign, const ir::Assignment& lowered) const {
    if (std::ranges::any_of(lowered.space, [](int64_t extent) { return extent < 0; }))
      fail(assign, "an iterator has a negative extent");
    if (ir::accumulator_info(lowered.accumulator).any_order || ir::product(lowered.space) == 0) return;
    if (!ir::is_injective(lowered.target, lowered.space))
      fail(assign, "its indices may collide, which set, power and relu-gate do not allow");
  }

  ir::Statement lower(const BlockStep& block) const {
    if (block.is_lazy)
      return ir::Lazy{[self = shared_from_this(), &block] { return self->lower(block.body); }};
    return ir::Block{.name = block.name, .body = lower(block.body)};
  }

  ir::Statement lower(const LoopStep& loop) const {
    const int64_t count = loop.count.evaluate(sizes_);
    const bool fits_counter = count == ir::to_integer(static_cast<double>(count));
    if (count < 0 || !fits_counter) {
      throw Error(text("the loop at ", to_string(state_.tensors[loop.counter].where), " cannot run ", count,
                       " times"));
    }
    return ir::Loop{
        .counter = node(loop.counter), .count = count, .reversed = loop.reversed, .body = lower(loop.body)};
  }

  ir::Statement lower(const WhenStep& when) const {
    return ir::When{.condition = node(when.condition), .body = lower(when.body)};
  }

  ir::Statement lower(const ExchangeStep& exchange) const {
    return ir::Exchange{.source = node(exchange.source.id(), exchange.source.field),
                        .buffer = node(exchange.buffer)};
  }

  ir::Statement lower(const CallStep& call) const {
    ir::Call result{.callee = node(call.callee)};
    for (const TensorId argument : call.arguments) result.arguments.push_back({.node = node(argument)});
    return result;
  }

  ir::Statement lower(const DefineStep& definition) const {
    const Callable& callable = *state_.tensors[definition.function].callable;
    ir::Function function{
        .name = node(definition.function), .body = lower(definition.body), .max_depth = callable.max_depth};
    for (const TensorId parameter : callable.parameters) function.parameters.push_back(node(parameter));
    if (const auto found = locals_.find(definition.function); found != locals_.end())
      function.locals = found->second;
    return function;
  }

  template <class Ungathered>
  ir::Statement lower(const Ungathered& /*step*/) const {
    throw InternalError("code is lowered before it is gathered");
  }

  const GraphState& state_;
  SizeValues sizes_;
  mutable shape::ProjectionCache projections_;
  std::map<TensorId, std::vector<ir::NodeId>> locals_;  // Of each function.
};

}  // namespace

Lowered lower(const GraphState& state, const Gathered& gathered, const SizeValues& sizes, const Sizes& told) {
  const std::scoped_lock lock(state.solving);
  const auto lowering = std::make_shared<Lowering>(state, sizes);
  lowering->add_nodes(gathered.uses);
  lowering->add_weights(gathered);
  for (const Size& size : told) lowering->add_told_size(size);
  Lowered lowered{.program = {.nodes = lowering->nodes, .code = lowering->lower(gathered.steps)},
                  .weights = std::move(lowering->weights),
                  .told_sizes = lowering->told_sizes};
  for (const auto& [tensor, nodes] : lowering->ids) {
    for (const Field field : {Field::value, Field::grad}) {
      if (nodes.of(field) != ir::NodeId::none) lowered.nodes[{tensor, field}] = nodes.of(field);
    }
  }
  return lowered;
}

bool is_current(const GraphState& state, const Lowered& lowered, Precision precision) {
  const std::scoped_lock lock(state.solving);
  return std::ranges::all_of(lowered.weights, [&](const auto& entry) {
    const auto& [id, weight] = entry;
    if (weight.narrow != nullptr && weight.narrow->was_widened) return false;
    return precision != Precision::int8 || weight.is_frozen == counts_as_frozen(state, id);
  });
}

}  // namespace graft::detail
