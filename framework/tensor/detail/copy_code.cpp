#include "framework/tensor/detail/copy_code.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace graft::detail {
namespace {

class ArrayRenamer {
 public:
  ArrayRenamer(GraphState& state, const std::map<Array, Array>& replacements)
      : state_(state), replacements_(replacements) {}

  AssignPtr rename(Assign assign) {
    rename_array(assign.target);
    rename_lookups(assign.target.indices);
    assign.value = rename(assign.value);
    return std::make_shared<const Assign>(std::move(assign));
  }

 private:
  // Subtrees that were shared stay so.
  TermPtr rename(const TermPtr& term) {
    if (const auto known = done_.find(term); known != done_.end()) return known->second;
    Term copy = *term;
    for (TermPtr& argument : copy.args) argument = rename(argument);
    if (copy.op == ir::Op::load) rename_array(*copy.ref);
    if (copy.ref) rename_lookups(copy.ref->indices);
    rename_lookups(copy.indices);
    return done_[term] = std::make_shared<const Term>(std::move(copy));
  }

  void rename_array(Ref& ref) const {
    const auto found = replacements_.find(array_of(ref));
    if (found == replacements_.end()) return;
    ref.tensor = state_.handle(found->second.first);
    ref.field = found->second.second;
  }

  void rename_lookups(std::vector<IndexTerms>& indices) const {
    for (IndexTerms& index : indices) {
      for (auto& term : index.terms) {
        if (term.lookup == nullptr) continue;
        Ref source = *term.lookup;
        rename_array(source);
        rename_lookups(source.indices);
        term.lookup = std::make_shared<const Ref>(std::move(source));
      }
    }
  }

  GraphState& state_;
  const std::map<Array, Array>& replacements_;
  std::map<TermPtr, TermPtr> done_;
};

}  // namespace

Arrays arrays_read(const Steps& steps) {
  Arrays read;
  for_each_assign(steps, [&](const Assign& assign) {
    for_each_read(assign, [&](const Ref& ref) { read.insert(array_of(ref)); });
  });
  return read;
}

Arrays arrays_written(const Steps& steps) {
  Arrays written;
  for_each_assign(steps, [&](const Assign& assign) { written.insert(array_of(assign.target)); });
  return written;
}

Steps replace_assigns(const Steps& steps, const std::function<Steps(const Assign&)>& replace) {
  Steps result;
  for (Step step : steps) {
    if (const auto* assign = std::get_if<AssignPtr>(&step)) {
      std::ranges::move(replace(**assign), std::back_inserter(result));
      continue;
    }
    Steps* body = body_of(step);
    if (body != nullptr) *body = replace_assigns(*body, replace);
    if (body == nullptr || !body->empty()) result.push_back(std::move(step));
  }
  return result;
}

Steps statements_where(const Steps& steps, const std::function<bool(const Assign&)>& is_kept) {
  return replace_assigns(steps, [&](const Assign& assign) {
    return is_kept(assign) ? Steps{std::make_shared<const Assign>(assign)} : Steps{};
  });
}

Steps statements_for(const Steps& steps, Arrays wanted) {
  std::multimap<Array, Array> sources;
  for_each_assign(steps, [&](const Assign& assign) {
    for_each_read(assign, [&](const Ref& ref) { sources.emplace(array_of(assign.target), array_of(ref)); });
  });
  std::vector<Array> pending(wanted.begin(), wanted.end());
  while (!pending.empty()) {
    const auto [first, end] = sources.equal_range(pending.back());
    pending.pop_back();
    for (auto source = first; source != end; ++source) {
      if (wanted.insert(source->second).second) pending.push_back(source->second);
    }
  }
  return statements_where(steps,
                          [&](const Assign& assign) { return wanted.contains(array_of(assign.target)); });
}

Steps renamed(GraphState& state, const Steps& steps, const std::map<Array, Array>& replacements) {
  ArrayRenamer renamer(state, replacements);
  return replace_assigns(steps, [&](const Assign& assign) { return Steps{renamer.rename(assign)}; });
}

Tensor add_temporary(GraphState& state, TensorId owner, const std::string& role, const Shape& shape,
                     ElementType type) {
  Tensor temporary = state.add_variable(
      {.role = role, .named_by = owner, .shape = shape, .type = type, .where = state.tensors[owner].where});
  state.tensors[Internals::id(temporary)].owner = owner;
  return temporary;
}

Array temporary_like(GraphState& state, TensorId owner, const Array& model) {
  const auto [id, field] = model;
  const std::string& known_as = state.tensors[id].role;
  const std::string role = known_as.starts_with('.') ? known_as : ".result";
  const Tensor temporary = add_temporary(state, owner, field == Field::grad ? role + "_flow" : role,
                                         state.shape_of(id), state.ref(id, field).type());
  return {Internals::id(temporary), Field::value};
}

}  // namespace graft::detail
