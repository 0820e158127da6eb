// Turns operands from other replicas into reads of a buffer, which an exchange fills. With two replicas:
//
//   w.grad =+ merge(w.grad)    =>    exchange w.grad -> w.grad.merge
//                                    w.grad =+ w.grad.merge[0]
//                                    w.grad += w.grad.merge[1]
//
// There is one statement for each replica because the compiler may reorder a reduction over an axis, and
// every replica must add in the same order.

#include "framework/tensor/detail/merge_operands.h"

#include <map>
#include <utility>

namespace graft::detail {
namespace {

// One statement's buffers. Each has a leading axis of replicas.
class MergeBuffers {
 public:
  MergeBuffers(GraphState& state, Where where) : state_(state), where_(where) {}

  // Makes the ref read what that replica holds.
  void redirect(Ref& ref, int replica) {
    ref.tensor = buffer_for(ref);
    ref.field = Field::value;
    ref.indices.insert(ref.indices.begin(), IndexTerms{.offset = replica});
    ref.indexed.insert(ref.indexed.begin(), replicas());
    ref.replica.reset();
  }

 private:
  Size replicas() const { return state_.options.replicas->size(); }

  Tensor buffer_for(const Ref& ref) {
    Tensor& buffer = buffers_[{ref.id(), ref.field}];
    if (buffer) return buffer;
    buffer = state_.add_variable({.role = ref.field == Field::grad ? ".grad.merge" : ".merge",
                                  .named_by = ref.id(),
                                  .shape = {.output = {replicas(), state_.shape_of(ref.id()).elements()}},
                                  .type = ref.type(),
                                  .where = where_});
    ExchangeStep exchange{.source = state_.ref(ref.id(), ref.field), .buffer = Internals::id(buffer)};
    state_.recording().steps.emplace_back(std::move(exchange));
    return buffer;
  }

  GraphState& state_;
  Where where_;
  std::map<std::pair<TensorId, Field>, Tensor> buffers_;
};

bool reads_every_replica(const Term& value) {
  bool reads = false;
  for_each_leaf(value,
                [&](const Term& leaf) { reads |= leaf.ref && leaf.ref->replica == Ref::every_replica; });
  return reads;
}

}  // namespace

void expand_merges(GraphState& state, const Assign& assign, const std::function<void(Assign)>& add) {
  const Communicator& replicas = *state.options.replicas;
  const int turns = reads_every_replica(*assign.value) ? replicas.size() : 1;
  if (turns > 1 && !ir::accumulator_info(assign.accumulator).any_order)
    throw state.error_in(assign, "the replicas collide, which set, power and relu-gate do not allow");

  MergeBuffers buffers(state, assign.where);
  for (int turn = 0; turn < turns; ++turn) {
    Assign part = assign;
    part.reset = assign.reset && turn == 0;
    part.value = map_refs(assign.value, [&](Ref& ref) {
      const bool is_target = ref.id() == assign.target.id() && ref.field == assign.target.field;
      if (ref.replica == Ref::every_replica) {
        buffers.redirect(ref, turn);
      } else if (ref.replica) {
        buffers.redirect(ref, *ref.replica);
      } else if (is_target && turns > 1) {
        // Later turns must still see the target as it was.
        buffers.redirect(ref, replicas.rank());
      }
    });
    add(std::move(part));
  }
}

}  // namespace graft::detail
