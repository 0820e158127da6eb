// Turns a statement's left side into the cheapest nodes that give the target's next value.
//
//   y[i] = v[i]                      =>      y' = v
//   y[i] = a[i];  y[3 + i] = b[i]    =>      y' = Concat(a, b)
//   y[ids[i]] += v[i]                =>      y' = ScatterElements(y, ids, v, reduction = "add")
#include "models/export/onnx/write_elements.h"

#include <algorithm>

#include "models/export/onnx/casts.h"
#include "models/export/onnx/layout.h"
#include "models/export/onnx/read_elements.h"

namespace graft::to_onnx {
namespace {

// A block of the target that the iterations reach once each.
struct Box {
  Iterators iterators;
  Sizes starts;
  Sizes lengths;
};

std::optional<Box> box_of(const Statement& statement) {
  if (!are_distinct(statement.target.iterators())) return std::nullopt;
  Box box;
  for (const Subscript& subscript : statement.target.subscripts) {
    const auto run = statement.run_of(subscript);
    if (!run) return std::nullopt;
    box.iterators = joined(box.iterators, run->iterators);
    box.starts.push_back(subscript.position.offset);
    const bool covers_axis = statement.is_at_most(subscript.extent, run->length);
    box.lengths.push_back(covers_axis ? subscript.extent : run->length);
  }
  return box;
}

// Not a Pad node: optimizers fold that into the padding of a MaxPool that follows, which is not made of
// zeros.
Value pad(Net& net, Value part, const Sizes& starts, const Sizes& sizes, double background) {
  const Value filler = typed_number(net, background, part.type);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto with_length = [&](const Size& length) {
      Sizes changed = part.sizes;
      changed[axis] = length;
      return changed;
    };
    const Size after = sizes[axis] - starts[axis] - part.sizes[axis];
    Values pieces;
    if (starts[axis] != 0) pieces.push_back(expand(net, filler, with_length(starts[axis])));
    pieces.push_back(part);
    if (after != 0) pieces.push_back(expand(net, filler, with_length(after)));
    if (pieces.size() == 1) continue;
    part = net.add("Concat", pieces, part.type, with_length(sizes[axis]),
                   {{"axis", static_cast<int64_t>(axis)}});
  }
  return part;
}

// Writes without a scatter, if the iterations cover the whole target, or a block of one that is still filled.
bool write_box(const Space& space, Variable& variable, const Spread& contribution, const Joining& joining) {
  const auto box = box_of(space.statement());
  if (!box) return false;
  Net& net = space.net();
  const Sizes view = space.statement().target.view();
  const Value part = reshape(net, space.filled(contribution, box->iterators), box->lengths);
  if (box->lengths == view) {
    write_whole(net, variable, part, joining);
    return true;
  }
  const size_t axis = std::ranges::mismatch(box->lengths, view).in1 - box->lengths.begin();
  if (view == variable.sizes()) {
    const Value typed_part = cast(net, part, variable.type());
    if (variable.append(typed_part, axis, box->starts[axis], joining.neutral)) return true;
  }
  const std::optional<double> background = variable.uniform();
  if (!background) return false;
  if (joining.neutral && joining.neutral != background) return false;
  variable.set(net, pad(net, cast(net, part, variable.type()), box->starts, view, *background));
  return true;
}

// Skipped iterations go to an extra element at the end, which is then cut off.
void scatter(const Space& space, Variable& variable, const Spread& contribution, const Joining& joining) {
  Net& net = space.net();
  const Access& target = space.statement().target;
  const Size count = product(variable.sizes());
  Reads reads(space);
  const Spread wanted = reads.address(target);
  const Spread address = reads.masked(wanted, space.size(count));
  const auto flat = [&](const Spread& spread) {
    const Value value = space.filled(spread, address.iterators);
    return reshape(net, value, {product(value.sizes)});
  };
  const Type type = joining.replaces() ? variable.type() : contribution.value.type;
  Value old = reshape(net, cast(net, variable.value(net), type), {count});
  if (reads.skips()) old = pad(net, old, {0}, {count + 1}, 0);
  const Value indices = flat(address);
  const Value updates = flat(space.as(type, contribution));
  const Attributes attributes{{"reduction", joining.scatter_reduction}};
  const Value updated = net.add("ScatterElements", {old, indices, updates}, type, old.sizes, attributes);
  variable.set(net, slice(net, updated, 0, 0, count));
}

}  // namespace

Joining joining_of(ir::Accumulator accumulator) {
  const ir::AccumulatorInfo& info = ir::accumulator_info(accumulator);
  const auto with_nodes = [&](const char* reduce_op, const char* scatter_reduction) {
    return Joining{.op = std::string(ir::op_info(info.op).onnx_node),
                   .reduce_op = reduce_op,
                   .scatter_reduction = scatter_reduction,
                   .neutral = info.neutral};
  };
  if (accumulator == ir::Accumulator::add) return with_nodes("ReduceSum", "add");
  if (accumulator == ir::Accumulator::mul) return with_nodes("ReduceProd", "mul");
  if (accumulator == ir::Accumulator::max) return with_nodes("ReduceMax", "max");
  if (accumulator == ir::Accumulator::min) return with_nodes("ReduceMin", "min");
  return {};
}

void write_whole(Net& net, Variable& variable, const Value& contribution, const Joining& joining) {
  if (joining.replaces() || variable.uniform() == joining.neutral) return variable.set(net, contribution);
  const Value old = reshape(net, cast(net, variable.value(net), contribution.type), contribution.sizes);
  variable.set(net, net.add(joining.op, {old, contribution}, contribution.type, contribution.sizes));
}

void write_elements(const Space& space, const Spread& contribution, const Joining& joining) {
  Variable& variable = space.context().variable(space.statement().target.tensor);
  if (!write_box(space, variable, contribution, joining)) scatter(space, variable, contribution, joining);
}

}  // namespace graft::to_onnx
