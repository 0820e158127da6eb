#include "framework/tensor/detail/copy_code.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace graft::detail {
namespace {

class RefRewriter {
 public:
  RefRewriter(const std::function<void(Ref&)>& on_ref, const std::function<void(IndexTerms&)>& on_index)
      : on_ref_(on_ref), on_index_(on_index) {}

  void rewrite(Ref& ref) {
    rewrite(ref.indices);
    on_ref_(ref);
  }

  // Subtrees that were shared stay so.
  TermPtr rewrite(const TermPtr& term) {
    if (const auto known = done_.find(term); known != done_.end()) return known->second;
    Term copy = *term;
    for (TermPtr& argument : copy.args) argument = rewrite(argument);
    if (copy.ref) rewrite(*copy.ref);
    rewrite(copy.indices);
    return done_[term] = std::make_shared<const Term>(std::move(copy));
  }

 private:
  void rewrite(std::vector<IndexTerms>& indices) {
    for (IndexTerms& index : indices) {
      for (auto& term : index.terms) {
        if (term.lookup == nullptr) continue;
        Ref source = *term.lookup;
        rewrite(source);
        term.lookup = std::make_shared<const Ref>(std::move(source));
      }
      if (on_index_) on_index_(index);
    }
  }

  const std::function<void(Ref&)>& on_ref_;
  const std::function<void(IndexTerms&)>& on_index_;
  std::map<TermPtr, TermPtr> done_;
};

}  // namespace

Assign rewritten(Assign assign, const std::function<void(Ref&)>& on_ref,
                 const std::function<void(IndexTerms&)>& on_index) {
  RefRewriter rewriter(on_ref, on_index);
  rewriter.rewrite(assign.target);
  assign.value = rewriter.rewrite(assign.value);
  return assign;
}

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
  const auto rename = [&](Ref& ref) {
    const auto found = replacements.find(array_of(ref));
    if (found == replacements.end()) return;
    ref.tensor = state.handle(found->second.first);
    ref.field = found->second.second;
  };
  return replace_assigns(steps, [&](const Assign& assign) {
    return Steps{std::make_shared<const Assign>(rewritten(assign, rename))};
  });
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
