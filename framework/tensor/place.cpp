#include "framework/base/error.h"
#include "framework/tensor/detail/record.h"

namespace graft {
namespace {

using detail::Internals;
using detail::LeftSide;
using detail::Ref;
using ir::Accumulator;

Place assign(const Target& target, Accumulator accumulator, const RightSide& right) {
  Ref written = detail::record_assignment(Internals::left(target), accumulator, Internals::term(right.expr),
                                          right.where);
  return Internals::place(std::move(written), right.where);
}

// The place with its open axes replaced, which an operator's slot cannot be: its logic projects them.
Place with_rest(const Place& place, Ref ref, const Shape& rest) {
  const auto state = Internals::state(ref.tensor);
  if (ref.slot_of) {
    throw Error(text("the slot for ", state->describe(ref.id()), " already has its operator's projection"));
  }
  ref.rest = state->view(ref.id(), rest);
  return Internals::place(std::move(ref), Internals::left(place).where);
}

Merged on_replica(const Place& place, int replica) {
  Ref ref = Internals::left(place).ref;
  ref.replica = replica;
  return Internals::merged(Internals::expr(detail::load_term(std::move(ref))));
}

}  // namespace

Place Target::operator=(const RightSide& right) const { return assign(*this, Accumulator::set, right); }
Place Target::operator+=(const RightSide& right) const { return assign(*this, Accumulator::add, right); }
Place Target::operator-=(const RightSide& right) const { return assign(*this, Accumulator::sub, right); }
Place Target::operator*=(const RightSide& right) const { return assign(*this, Accumulator::mul, right); }
Place Target::operator/=(const RightSide& right) const { return assign(*this, Accumulator::div, right); }
Place Target::raise_to(const RightSide& right) const { return assign(*this, Accumulator::pow, right); }
Place Target::gate(const RightSide& right) const { return assign(*this, Accumulator::relu_gate, right); }
Place Target::max_with(const RightSide& right) const { return assign(*this, Accumulator::max, right); }
Place Target::min_with(const RightSide& right) const { return assign(*this, Accumulator::min, right); }

Target Target::reset() const {
  LeftSide left = *left_;
  left.reset = true;
  return Internals::target(std::move(left));
}

Target Target::by(const std::string& logic) const {
  LeftSide left = *left_;
  left.logic = logic;
  return Internals::target(std::move(left));
}

// A copy assignment takes no default argument, so the line is the one where the left side was made.
Place Place::operator=(const Place& right) const {
  return assign(*this, Accumulator::set, {right, left_->where});
}

Place Place::at(const Indices& indices) const {
  Ref ref = left_->ref;
  const Shape open = shape();
  const Sizes sizes = open.sizes();
  if (indices.size() > sizes.size()) {
    throw Error(text(Internals::state(ref.tensor)->describe(ref.id()), " gets ", indices.size(),
                     " indices for the axes ", to_string(open)));
  }
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    ref.indices.push_back(Internals::terms(indices[axis]));
    ref.indexed.push_back(sizes[axis]);
  }
  return with_rest(*this, std::move(ref), open.after(indices.size()));
}

Place Place::reshaped(const Shape& shape) const {
  const Size have = this->shape().elements();
  if (have.is_number() && shape.elements().is_number() && have != shape.elements()) {
    throw Error(text(Internals::state(tensor())->describe(left_->ref.id()), " of shape ",
                     to_string(this->shape()), " cannot be seen as ", to_string(shape)));
  }
  return with_rest(*this, left_->ref, shape);
}

Place Place::viewed(const Sizes& sizes) const { return reshaped({.output = {sizes.begin(), sizes.end()}}); }

Shape Place::shape() const { return Internals::state(tensor())->solver.close(left_->ref.rest); }

Tensor Place::tensor() const { return left_->ref.tensor; }

Target state(const std::string& name) {
  if (name.empty()) throw Error("inline state needs a name");
  return Internals::target({.new_state = name});
}

Merged merge(const Place& place) { return on_replica(place, Ref::every_replica); }

Merged merge(const Place& place, int replica) {
  const int count = place.tensor().graph().options().replicas->size();
  if (replica < 0 || replica >= count)
    throw Error(text("merge: there is no replica ", replica, " among ", count));
  return on_replica(place, replica);
}

}  // namespace graft
