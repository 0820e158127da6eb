#include "models/layers/packing.h"

#include "ops/arithmetic.h"
#include "ops/detail/dropout.h"
#include "ops/detail/op_call.h"
#include "ops/fill.h"
#include "ops/gather.h"
#include "ops/random.h"
#include "ops/reshape.h"

namespace graft {
namespace {

// A row of this width for each of these tokens.
Shape shape_of_rows(const Tensor& tokens, const Size& width) {
  return {.batch = tokens.shape().axes(), .output = {width}};
}

// These two have all tokens on one axis, as the numbers in `slots` and `places` do.

Place token_list(const Tensor& tokens) {
  return tokens.value().reshaped({.batch = {tokens.shape().elements()}});
}

Place row_list(const Place& rows, const Tensor& tokens, const Size& width) {
  return rows.reshaped({.batch = {tokens.shape().elements()}, .output = {width}});
}

void require_layout(detail::OpCall& call, const Tensor& x, const Tensor& tokens, const std::string& axis) {
  call.require_rank(x, 3, "[n, " + axis + ", width]");
  call.require_equal("the number of samples", x.size(0), tokens.size(0));
  call.require_equal("the " + axis, x.size(1), tokens.size(1));
}

// With -1 for the shared start of every sample but the first.
Tensor without_repeats(const Tensor& places, const Size& shared) {
  const Indices token = iterate(places.sizes());
  const Expr is_repeat = (position(token[0]) > 0) * (position(token[1]) < Expr(shared));
  const auto forward = [&](const Slots& s) { s.v.at(token) = select(is_repeat, -1, s.v1.at(token)); };
  return detail::OpCall("own_places", {places}, Where::current())
      .make({.shape = places.shape(), .type = ElementType::i32, .forward = forward});
}

}  // namespace

Packing::Packing(const Tensor& slots, const Tensor& places, const Size& shared) : shared_(shared) {
  const detail::OpCall call("packing", {slots, places}, Where::current());
  call.require_integers(slots);
  call.require_integers(places);
  call.require_rank(slots, 2, "[n, room]");
  call.require_rank(places, 2, "[n, length]");
  slots_ = sources_in(slots);
  places_ = sources_in(places);
  own_places_ = shares_start() ? sources_in(without_repeats(places, shared)) : places_;
}

Packing::Sources Packing::sources_in(const Tensor& numbers) {
  return {.rows = maximum(numbers, 0), .exist = numbers >= 0};
}

// Backprop gathers too, the other way round. A derived one would scatter, which threads cannot share.
void Packing::add_rows(const Place& to, const Place& from, const Sources& sources, const Size& width) {
  const Index token = iterate(sources.rows.shape().elements());
  const Index column = iterate(width);
  const Place source = from(lookup(token_list(sources.rows)(token)), column);
  row_list(to, sources.rows, width)(token, column) += select(token_list(sources.exist)(token), source, 0);
}

Tensor Packing::pack(const Tensor& padded, Where where) const {
  if (!*this) return padded;
  detail::OpCall call("pack", {padded}, where);
  require_layout(call, padded, places_.rows, "length");
  const Size width = padded.size(2);
  const auto forward = [&](const Slots& s) {
    add_rows(s.v, row_list(s.v1, places_.rows, width), slots_, width);
  };
  const auto backprop = [&](const Slots& s) {
    add_rows(s.g1, row_list(s.g, slots_.rows, width), own_places_, width);
  };
  return call.make({.operands = {padded, slots_.rows, slots_.exist, own_places_.rows, own_places_.exist},
                    .shape = shape_of_rows(slots_.rows, width),
                    .forward = forward,
                    .backprop = backprop});
}

Tensor Packing::unpack(const Tensor& packed, Where where) const {
  if (!*this) return packed;
  detail::OpCall call("unpack", {packed}, where);
  require_layout(call, packed, slots_.rows, "room");
  const Size width = packed.size(2);
  const auto forward = [&](const Slots& s) {
    add_rows(s.v, row_list(s.v1, slots_.rows, width), places_, width);
  };
  const auto backprop = [&](const Slots& s) {
    add_rows(s.g1, row_list(s.g, places_.rows, width), slots_, width);
    if (!shares_start()) return;
    const Index other_sample = iterate(packed.size(0) - 1) + 1;
    const Index token = iterate(shared_);
    const Index column = iterate(width);
    row_list(s.g1, slots_.rows, width)(token, column) += s.g(other_sample, token, column);
  };
  return call.make({.operands = {packed, slots_.rows, slots_.exist, places_.rows, places_.exist},
                    .shape = shape_of_rows(places_.rows, width),
                    .forward = forward,
                    .backprop = backprop});
}

Tensor Packing::dropout(const Tensor& packed, double rate, Mode mode, Where where) const {
  // `graft::dropout` checks the rate, and draws nothing at these.
  const bool draws = mode == Mode::train && rate > 0 && rate < 1;
  if (!*this || !draws) return graft::dropout(packed, rate, mode, where);
  detail::OpCall call("dropout", {packed}, where);
  require_layout(call, packed, slots_.rows, "room");
  const Size width = packed.size(2);
  const Index token = iterate(slots_.rows.shape().elements());
  const Index column = iterate(width);
  const auto element_of = [&](const Place& rows) {
    return row_list(rows, slots_.rows, width)(token, column);
  };

  // Nothing reads it. It only numbers the elements.
  const Tensor padded = zeros(packed.graph(), shape_of_rows(places_.rows, width));
  Expr mask = 0;
  const auto forward = [&](const Slots& s) {
    const Index slot = lookup(token_list(slots_.rows)(token));
    mask = detail::dropout_mask(row_list(padded.value(), places_.rows, width)(slot, column), packed, rate);
    element_of(s.v) = element_of(s.v1) * mask;
  };
  const auto backprop = [&](const Slots& s) { element_of(s.g1) += element_of(s.g) * mask; };
  return call.make(
      {.operands = {packed, slots_.rows}, .shape = packed.shape(), .forward = forward, .backprop = backprop});
}

Tensor Packing::places_of(const Tensor& slots) const {
  if (!*this) return slots;
  const Tensor places = gather(flatten(places_.rows, 0, 1), 0, flatten(slots, 0, 1));
  return reshape(places, slots.shape());
}

}  // namespace graft
