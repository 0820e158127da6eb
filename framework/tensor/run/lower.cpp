#include "framework/tensor/run/lower.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::detail {
namespace {

// Beyond this, byte offsets and sums of them could overflow.
constexpr int64_t max_elements = int64_t{1} << 46U;

// Turns steps into statements over nodes that already exist.
class Lowering : public std::enable_shared_from_this<Lowering> {
 public:
  Lowering(const GraphState& state, SizeValues sizes) : state_(state), sizes_(std::move(sizes)) {}

  void add_nodes(const std::vector<Use>& uses) {
    for (const Use& use : uses) {
      ir::Node& node = nodes[add_node(use.tensor, use.field)];
      node.embedded = use.is_embedded;
      if (use.is_kept && node.storage == ir::Storage::temporary) node.storage = ir::Storage::output;
      for (const Requirement& requirement : state_.tensors[use.tensor].requirements) {
        check_requirement(state_, use.tensor, requirement, sizes_);
      }
    }
  }

  ir::Code lower(const Steps& steps) const {
    ir::Code code;
    code.reserve(steps.size());
    for (const Step& step : steps)
      code.push_back(std::visit([&](const auto& kind) { return lower(kind); }, step));
    return code;
  }

  ir::Nodes nodes;
  std::map<std::pair<TensorId, Field>, ir::NodeId> ids;

 private:
  static ir::Storage storage_of(const TensorRecord& record, Field field) {
    if (record.callable != nullptr) return ir::Storage::function;
    if (record.is_argument) return ir::Storage::argument;
    if (record.kind == TensorKind::constant) return ir::Storage::constant;
    if (record.stored != nullptr) return ir::Storage::persistent;
    return record.kind == TensorKind::input && field == Field::value ? ir::Storage::input
                                                                     : ir::Storage::temporary;
  }

  ir::NodeId add_node(TensorId id, Field field) {
    if (const auto found = ids.find({id, field}); found != ids.end()) return found->second;
    const TensorRecord& record = state_.tensors[id];
    ir::Origin origin{.name = record.name, .role = record.role, .where = record.where};
    if (field == Field::grad) {
      origin = {.role = ".grad", .from = add_node(id, Field::value), .where = record.where};
    } else if (record.named_by && record.name.empty()) {
      origin.from = add_node(*record.named_by, Field::value);
    }
    const ir::NodeId added =
        nodes.add({std::move(origin), dims_of(id), record.type, storage_of(record, field)});
    const auto function = state_.scopes[record.scope].function;
    if (function && nodes[added].storage == ir::Storage::temporary) locals_[*function].push_back(added);
    return ids[{id, field}] = added;
  }

  ir::Extents dims_of(TensorId id) const {
    const Shape shape = state_.solver.known(state_.tensors[id].shape).closed();
    ir::Extents dims = shape.dims(sizes_);
    const bool has_negative = std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; });
    if (has_negative || shape.elements().evaluate(sizes_) > max_elements) {
      throw Error(text(state_.describe(id), " of shape ", to_string(shape), " would be [", join(dims, ","),
                       "], which is ", has_negative ? "negative" : "more than any machine's memory"));
    }
    return dims;
  }

  ir::NodeId node(TensorId id, Field field = Field::value) const { return ids.at({id, field}); }

  // One statement's iterators: its own, then its logic's.
  struct Space {
    const Assign& assign;
    shape::Projections projections;
  };

  ir::Index lower(const IndexTerms& terms, const Space& space) const {
    ir::Index index{.offset = terms.offset.evaluate(sizes_)};
    const auto& iterators = space.assign.iterators;
    for (const auto& [scale, iterator, lookup] : terms.terms) {
      if (lookup != nullptr) {
        index.lookups.push_back({scale.evaluate(sizes_), lower(*lookup, space)});
      } else {
        const auto which = static_cast<size_t>(std::ranges::find(iterators, iterator) - iterators.begin());
        index.add(ir::Index::iterator(which), scale.evaluate(sizes_));
      }
    }
    return index;
  }

  ir::Access lower(const Ref& ref, const Space& space, bool is_read = true) const {
    ir::Extents dims;
    std::vector<ir::Index> indices;
    for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
      dims.push_back(ref.indexed[axis].evaluate(sizes_));
      const ir::Index& index = indices.emplace_back(lower(ref.indices[axis], space));
      if (ref.indices[axis].terms.empty() && (index.offset < 0 || index.offset >= dims.back())) {
        fail(space.assign, text("position ", index.offset, " is outside axis ", axis, " of ",
                                state_.describe(ref.id()), ", of size ", dims.back()));
      }
    }
    const ir::Extents rest = state_.solver.known(ref.rest).closed().dims(sizes_);
    dims.insert(dims.end(), rest.begin(), rest.end());
    for (size_t axis = 0; axis < rest.size(); ++axis) {
      ir::Index& index =
          indices.emplace_back(ref.member ? space.projections.indices[*ref.member][axis] : ir::Index{});
      index.scales.insert(index.scales.begin(), space.assign.iterators.size(), 0);
    }
    const ir::NodeId id = is_read ? node(ref.id(), ref.field) : ir::NodeId::none;
    if (is_read && ir::product(dims) != nodes[id].elements()) {
      fail(space.assign, text(state_.describe(ref.id()), " of sizes [", join(nodes[id].dims, ","),
                              "] cannot be seen as [", join(dims, ","), ']'));
    }
    return ir::access(id, dims, std::move(indices));
  }

  ir::Expr lower(const Term& term, const Space& space) const {
    ir::Expr expr{.op = term.op,
                  .number = term.size ? static_cast<double>(term.size->evaluate(sizes_)) : term.number};
    expr.args.reserve(term.args.size());
    for (const TermPtr& arg : term.args) expr.args.push_back(lower(*arg, space));
    if (term.is_integer && !expr.args.empty()) expr.on_integers = has_integer_arguments(expr);
    for (const IndexTerms& index : term.indices) expr.indices.push_back(lower(index, space));
    if (term.op == ir::Op::load) expr.access = lower(*term.ref, space);
    if (term.op == ir::Op::random) {
      // The last index is the first sample. It becomes the element's position in the global batch.
      const Shape shape = state_.solver.known(state_.tensors[term.ref->id()].shape).closed();
      const int64_t per_sample = shape.batch.empty() ? 0 : shape.after(1).elements().evaluate(sizes_);
      expr.indices.back() = ir::address(lower(*term.ref, space, false)).add(expr.indices.back(), per_sample);
    }
    return expr;
  }

  // A size that turns out to be past i32 is a float, and so is all that is computed from it.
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
    if (!assign->logic)
      return ir::fill(nodes, node(assign->target.id(), assign->target.field), assign->value->number,
                      assign->where);
    const Space space{*assign, state_.solver.project(*assign->logic, sizes_)};
    ir::Assignment result{.target = lower(assign->target, space),
                          .accumulator = assign->accumulator,
                          .reset = assign->reset,
                          .value = lower(*assign->value, space),
                          .where = assign->where};
    for (const IteratorPtr& iterator : assign->iterators)
      result.space.push_back(iterator->extent.evaluate(sizes_));
    for (const Size& extent : space.projections.space) result.space.push_back(extent.number());
    if (std::ranges::any_of(result.space, [](int64_t extent) { return extent < 0; }))
      fail(*assign, "an iterator has a negative extent");
    if (!ir::accumulator_info(result.accumulator).any_order && ir::product(result.space) > 0 &&
        !ir::is_injective(result.target, result.space)) {
      fail(*assign, "its indices may collide, which set, power and relu-gate do not allow");
    }
    return result;
  }

  ir::Statement lower(const BlockStep& block) const {
    if (block.is_lazy)
      return ir::Lazy{[self = shared_from_this(), &block] { return self->lower(block.body); }};
    return ir::Block{block.name, lower(block.body)};
  }

  ir::Statement lower(const LoopStep& loop) const {
    const int64_t count = loop.count.evaluate(sizes_);
    if (count < 0 || count != ir::to_integer(static_cast<double>(count))) {
      throw Error(text("the loop at ", to_string(state_.tensors[loop.counter].where), " cannot run ", count,
                       " times"));
    }
    return ir::Loop{node(loop.counter), count, loop.reversed, lower(loop.body)};
  }

  ir::Statement lower(const WhenStep& when) const { return ir::When{node(when.condition), lower(when.body)}; }

  ir::Statement lower(const ExchangeStep& exchange) const {
    return ir::Exchange{node(exchange.source.id(), exchange.source.field), node(exchange.buffer)};
  }

  ir::Statement lower(const CallStep& call) const {
    ir::Call result{.callee = node(call.callee)};
    for (const TensorId argument : call.arguments) result.arguments.push_back({node(argument)});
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
  std::map<TensorId, std::vector<ir::NodeId>> locals_;
};

}  // namespace

Lowered lower(const GraphState& state, const Gathered& gathered, const SizeValues& sizes) {
  const std::scoped_lock lock(state.solving);
  const auto lowering = std::make_shared<Lowering>(state, sizes);
  lowering->add_nodes(gathered.uses);
  return {{lowering->nodes, lowering->lower(gathered.steps)}, lowering->ids};
}

void check_requirement(const GraphState& state, TensorId result, const Requirement& requirement,
                       const SizeValues& sizes) {
  const int64_t left = requirement.left.evaluate(sizes);
  const int64_t right = requirement.right.evaluate(sizes);
  const bool wants_equal = requirement.relation == Requirement::Relation::equal;
  if (wants_equal ? left == right : left <= right) return;
  const TensorRecord& record = state.tensors[result];
  const auto line = [&](TensorId id) {
    return text("\n  ", state.describe(id), "  ", to_string(state.solver.known(state.tensors[id].shape)));
  };
  throw Error(text(record.role, " (", to_string(record.where), "): ", requirement.what, " is ", left,
                   ", but must be ", wants_equal ? "" : "at most ", right, join(record.operands, "", line)));
}

}  // namespace graft::detail
