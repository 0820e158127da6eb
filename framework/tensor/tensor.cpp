#include <algorithm>
#include <cmath>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/tensor/detail/state.h"

namespace graft {
namespace {

using detail::Field;
using detail::Internals;

// The graph outlives the call: a Graph or a Routine holds it.
detail::TensorRecord& record_of(const Tensor& tensor) {
  return Internals::state(tensor)->tensors[Internals::id(tensor)];
}

std::string describe(const Tensor& tensor) {
  return Internals::state(tensor)->describe(Internals::id(tensor));
}

template <class Element>
std::span<Element> elements(const Tensor& tensor, Field field, ElementType type) {
  const auto state = Internals::state(tensor);
  state->require_type(Internals::id(tensor), type);
  const std::span<std::byte> bytes = state->memory(Internals::id(tensor), field);
  return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

}  // namespace

bool Tensor::is(const Tensor& other) const { return anchor_ == other.anchor_; }

Graph Tensor::graph() const { return Internals::graph(Internals::state(*this)); }
TensorKind Tensor::kind() const { return record_of(*this).kind; }
ElementType Tensor::type() const { return record_of(*this).type; }
std::string Tensor::name() const { return Internals::state(*this)->name_of(id_); }
Where Tensor::where() const { return record_of(*this).where; }
Shape Tensor::shape() const { return Internals::state(*this)->shape_of(id_); }
bool Tensor::has_grad() const { return record_of(*this).has_grad && !is_frozen(); }
bool Tensor::is_frozen() const {
  return record_of(*this).stored != nullptr && record_of(*this).stored->is_frozen;
}
Saved Tensor::saved() const {
  return record_of(*this).stored != nullptr ? record_of(*this).stored->saved : Saved::never;
}

Size Tensor::size(int axis) const {
  const Shape all = shape();
  return all.sizes()[all.position(axis)];
}

Tensor Tensor::named(std::string name) const {
  if (kind() != TensorKind::computed && kind() != TensorKind::constant) {
    throw Error(text(describe(*this), " keeps the name that it was declared with"));
  }
  record_of(*this).name = std::move(name);
  return *this;
}

void Tensor::freeze(bool frozen) const {
  if (kind() != TensorKind::parameter)
    throw Error(text(describe(*this), " is no parameter, so it cannot be frozen"));
  record_of(*this).stored->is_frozen = frozen;
}

Place Tensor::value(Where where) const { return Internals::place(Internals::state(*this)->ref(id_), where); }

Place Tensor::grad(Where where) const {
  const auto state = Internals::state(*this);
  if (!has_grad() && state->current_op() == nullptr) {
    throw Error(text(describe(*this), " has no gradient", is_frozen() ? ": it is frozen" : ""));
  }
  return Internals::place(state->ref(id_, Field::grad), where);
}

Place Tensor::staged(Where where) const {
  if (kind() != TensorKind::state) throw Error(text(describe(*this), " is no state, so it cannot be staged"));
  std::optional<detail::TensorId>& staged = record_of(*this).stored->staged;
  if (!staged) {
    const Tensor next =
        graph().state(name() + ".staged", shape(), {.type = type(), .saved = Saved::never}, where);
    std::ranges::copy(bytes(), next.bytes().begin());
    record_of(next).stored->stages = id_;
    staged = next.id_;
  }
  return Internals::place(Internals::state(*this)->ref(*staged), where);
}

Tensor Tensor::state(const std::string& name, Where where) const {
  return graph().state(text(this->name(), '.', name), shape(), {.saved = Saved::with_training}, where);
}

std::span<std::byte> Tensor::bytes() const { return Internals::state(*this)->memory(id_, Field::value); }
std::span<std::byte> Tensor::bytes_to_overwrite() const {
  return Internals::state(*this)->memory(id_, Field::value, /*initialises=*/false);
}
std::span<float> Tensor::floats() const { return elements<float>(*this, Field::value, ElementType::f32); }
std::span<int32_t> Tensor::integers() const {
  return elements<int32_t>(*this, Field::value, ElementType::i32);
}
std::span<float> Tensor::grad_floats() const { return elements<float>(*this, Field::grad, ElementType::f32); }

std::vector<float> Tensor::read() const {
  return read_elements<float>(type(), bytes().data(), std::ssize(bytes()) / size_of(type()));
}

std::vector<float> Tensor::read_grad() const {
  const std::span<float> values = grad_floats();
  return {values.begin(), values.end()};
}

void Tensor::write(std::span<const float> values) const {
  if (holds_integers(type())) throw Error(text(describe(*this), " holds integers"));
  const int64_t count = std::ssize(bytes()) / size_of(type());
  if (std::ssize(values) != count)
    throw Error(text(describe(*this), " has ", count, " elements, but got ", values.size()));
  write_elements(type(), bytes().data(), values);
}

double Tensor::item() const {
  if (std::ssize(bytes()) != size_of(type()))
    throw Error(text(describe(*this), " has not exactly one element"));
  return read_element(type(), bytes().data());
}

void Tensor::fill(double value) const { Internals::state(*this)->fill(id_, bytes(), value); }

}  // namespace graft
