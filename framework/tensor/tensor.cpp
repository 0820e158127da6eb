#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/base/standard_floats.h"
#include "framework/tensor/detail/state.h"
#include "framework/tensor/detail/stored_memory.h"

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

// From now on, the user may change the values at any time.
std::span<std::byte> handed_out(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  const std::span<std::byte> bytes = state->memory(Internals::id(tensor), Field::value);
  note_handed_out(*state, Internals::id(tensor));
  return bytes;
}

void require_type(const Tensor& tensor, ElementType type) {
  Internals::state(tensor)->require_type(Internals::id(tensor), type);
}

void require_integers(const Tensor& tensor) {
  if (holds_floats(tensor.type())) throw Error(text(describe(tensor), " holds floats"));
}

void require_count(const Tensor& tensor, size_t given) {
  const int64_t count = detail::stored_values(tensor).count();
  if (std::cmp_not_equal(given, count))
    throw Error(text(describe(tensor), " has ", count, " elements, but got ", given));
}

template <class Element>
std::span<Element> as_elements(std::span<std::byte> bytes) {
  return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

// A narrow parameter stays so if that loses no bit of these values.
ElementType type_to_write(const Tensor& tensor, std::span<const float> values) {
  const ElementType held = tensor.stored_type();
  if (held == tensor.type()) return held;
  const auto is_exact = [&](float value) {
    return std::bit_cast<uint32_t>(static_cast<float>(as_stored(held, value))) ==
           std::bit_cast<uint32_t>(value);
  };
  return std::ranges::all_of(values, is_exact) ? held : tensor.type();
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
  const auto state = Internals::state(*this);
  if (!frozen) prepare_to_train(*state, id_);
  if (std::exchange(record_of(*this).stored->is_frozen, frozen) != frozen) ++state->weight_changes;
}

ElementType Tensor::stored_type() const {
  const auto narrow = narrow_values(*Internals::state(*this), id_);
  return narrow != nullptr ? narrow->type : type();
}

void Tensor::store_as(ElementType narrow) const {
  const auto refuse = [&](std::string_view reason) {
    throw Error(text(describe(*this), " cannot be stored as ", to_string(narrow), ": ", reason));
  };
  if (narrow != ElementType::bf16 && narrow != ElementType::f16) refuse("choose bf16 or f16");
  if (!is_frozen()) refuse("only a frozen parameter can");
  if (stored_type() == narrow) return;
  detail::Stored& stored = *record_of(*this).stored;
  if (stored.value || (stored.narrow != nullptr && stored.narrow->bytes))
    refuse("it has values already, as it was loaded, read or compiled into a routine");
  stored.narrow = std::make_shared<detail::NarrowValues>(narrow);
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

std::span<std::byte> Tensor::bytes() const { return handed_out(*this); }

std::span<std::byte> Tensor::bytes_to_overwrite() const {
  detail::values_to_overwrite(*this, type());
  return handed_out(*this);
}

std::span<float> Tensor::floats() const {
  require_type(*this, ElementType::f32);
  return as_elements<float>(bytes());
}

std::span<int32_t> Tensor::integers() const {
  require_type(*this, ElementType::i32);
  return as_elements<int32_t>(bytes());
}

std::span<int64_t> Tensor::integers64() const {
  require_type(*this, ElementType::i64);
  return as_elements<int64_t>(bytes());
}

std::span<float> Tensor::grad_floats() const {
  require_type(*this, ElementType::f32);
  return as_elements<float>(Internals::state(*this)->memory(id_, Field::grad));
}

std::vector<float> Tensor::read() const {
  const detail::StoredValues values = detail::stored_values(*this);
  return read_elements<float>(values.type, values.bytes.data(), values.count());
}

std::vector<float> Tensor::read_grad() const {
  const std::span<float> values = grad_floats();
  return {values.begin(), values.end()};
}

void Tensor::write(std::span<const float> values) const {
  if (holds_integers(type())) throw Error(text(describe(*this), " holds integers"));
  require_count(*this, values.size());
  const detail::StoredValues target = detail::values_to_overwrite(*this, type_to_write(*this, values));
  write_elements(target.type, target.bytes.data(), values);
}

std::vector<int64_t> Tensor::read_integers() const {
  require_integers(*this);
  const detail::StoredValues values = detail::stored_values(*this);
  return read_elements<int64_t>(values.type, values.bytes.data(), values.count());
}

void Tensor::write_integers(std::span<const int64_t> values) const {
  require_integers(*this);
  require_count(*this, values.size());
  const auto state = Internals::state(*this);
  const std::vector<ExactNumber> numbers(values.begin(), values.end());
  for (const ExactNumber number : numbers) state->require_holdable(id_, number);
  write_elements<ExactNumber>(type(), detail::values_to_overwrite(*this, type()).bytes.data(), numbers);
}

double Tensor::item() const {
  const detail::StoredValues values = detail::stored_values(*this);
  if (values.count() != 1) throw Error(text(describe(*this), " has not exactly one element"));
  return read_element(values.type, values.bytes.data());
}

void Tensor::fill(ExactNumber value) const {
  const StandardFloats standard;
  Internals::state(*this)->require_holdable(id_, value);
  const std::array as_float{static_cast<float>(value)};
  const detail::StoredValues target = detail::values_to_overwrite(*this, type_to_write(*this, as_float));
  fill_elements(target.type, target.bytes.data(), target.count(), value);
}

}  // namespace graft
