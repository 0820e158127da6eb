// Turns a backward pass for the sum of the samples' losses into one for each sample.
//
// An activation's gradient holds each sample's part in a slice of its own, and stays as it is. A weight's is
// a sum over the samples. It gets an axis for them, and so does all that is computed from it:
//
//   dh(s, o) = dy(s, o) * slope(s, o)                 dh(s, o) = dy(s, o) * slope(s, o)
//   dw(o, i) += dh(s, o) * x(s, i)           =>       dw(s, o, i) += dh(s, o) * x(s, i)
//   dv(i, o) = dw(o, i)                               dv(s, i, o) = dw(s, o, i)
//
// Needs: no statement moves values between the samples' slices, or joins a sum over the samples with them.

#include "framework/tensor/detail/keep_samples_apart.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "framework/tensor/detail/copy_code.h"
#include "framework/tensor/detail/derive.h"
#include "framework/tensor/detail/refusal.h"
#include "framework/tensor/detail/spell_out.h"

namespace graft::detail {
namespace {

// Where a statement has its samples. The iterator may run over more than they, as one over all tokens of a
// batch does: the sample is `iterator / inner % samples`.
struct SampleIterator {
  IteratorPtr iterator;
  Size inner;
  bool operator==(const SampleIterator&) const = default;
};

bool divides(const Size& divisor, const Size& size) {
  return divisor != 0 && size / divisor * divisor == size;
}

Size stride_of(const Ref& ref, size_t axis) {
  return product({ref.indexed.begin() + static_cast<ptrdiff_t>(axis) + 1, ref.indexed.end()});
}

// The iterator that takes this axis from its start to its end, if one does.
IteratorPtr iterator_along(const Ref& ref, size_t axis) {
  std::vector<IndexTerms::Scaled> terms = ref.indices[axis].terms;
  std::erase_if(terms,
                [](const auto& term) { return term.iterator != nullptr && term.iterator->extent == 1; });
  if (terms.size() != 1 || terms[0].scale != 1 || ref.indices[axis].offset != 0) return nullptr;
  const IteratorPtr& iterator = terms[0].iterator;
  return iterator != nullptr && iterator->extent == ref.indexed[axis] ? iterator : nullptr;
}

IndexTerms index_of(const IteratorPtr& iterator) { return {.terms = {{.scale = 1, .iterator = iterator}}}; }

// Replaces the statement's sample iterator by `(outer * samples + sample) * inner + within`.
Assign with_own_sample_iterator(Assign assign, const SampleIterator& old, const IteratorPtr& sample) {
  const Size all_samples = sample->extent * old.inner;
  std::vector<IndexTerms::Scaled> parts{{.scale = old.inner, .iterator = sample}};
  const auto add_part = [&](const Size& scale, const Size& extent) {
    if (extent == 1) return;
    parts.push_back({.scale = scale, .iterator = std::make_shared<const Iterator>(extent)});
    assign.iterators.push_back(parts.back().iterator);
  };
  add_part(all_samples, old.iterator->extent / all_samples);
  add_part(1, old.inner);
  std::erase(assign.iterators, old.iterator);

  const auto substitute = [&](IndexTerms& index) {
    for (const IndexTerms::Scaled& term : std::exchange(index.terms, {})) {
      if (term.iterator != old.iterator) {
        index.terms.push_back(term);
        continue;
      }
      for (const auto& part : parts)
        index.terms.push_back({.scale = term.scale * part.scale, .iterator = part.iterator});
    }
  };
  return rewritten(std::move(assign), [](Ref&) {}, substitute);
}

class SampleSeparator {
 public:
  SampleSeparator(GraphState& state, const Tensor& seed, std::string caller)
      : state_(state), caller_(std::move(caller)), samples_(seed.size(0)), seed_(Internals::id(seed)) {
    sample_strides_[seed_] = 1;
  }

  std::vector<Tensor> separate(const std::vector<Tensor>& results) {
    std::vector<Tensor> copies;
    for (const Tensor& result : results) {
      const auto forward = [](const Slots& s) { s.v += s.v1; };
      copies.push_back(make_op({.name = "grad_per_sample", .operands = {result}, .forward = forward},
                               state_.tensors[seed_].where));
      extended_.insert(Internals::id(copies.back()));
      results_.insert(Internals::id(copies.back()));
    }
    end_ = state_.tensors.size();
    follow_samples();
    extend();
    return copies;
  }

 private:
  [[noreturn]] void fail_to_separate(TensorId owner) const {
    throw Error(text(caller_, ": the samples affect each other, or do not keep their places, in ",
                     state_.describe(operator_behind(owner))));
  }

  // The caller's operator. Where gradients are only added up, it is the one that gave a sum over the samples.
  TensorId operator_behind(TensorId id) const {
    const TensorRecord& record = state_.tensors[id];
    if (record.differentiates) return *record.differentiates;
    const auto sum =
        std::ranges::find_if(record.operands, [&](TensorId each) { return extended_.contains(each); });
    return sum != record.operands.end() ? operator_behind(*sum) : id;
  }

  // In a loop, a statement may read what a later one writes, so this goes on until nothing is added.
  void follow_samples() {
    std::vector<std::pair<TensorId, Assign>> statements;
    for (TensorId id = seed_ + 1; id < end_; ++id) {
      for_each_assign(state_.tensors[id].forward, [&](const Assign& assign) {
        statements.emplace_back(id, spelled_out(state_, assign));
      });
    }
    for (size_t known = 0; known != sample_strides_.size() + extended_.size();) {
      known = sample_strides_.size() + extended_.size();
      for (const auto& [owner, assign] : statements) follow_samples(owner, assign);
    }
  }

  void follow_samples(TensorId owner, const Assign& assign) {
    const TensorId target = assign.target.id();
    const std::optional<SampleIterator> sample = sample_iterator_of(owner, assign);
    const bool reads_sums = reads_extended(assign);
    if (results_.contains(target) || (!sample && !reads_sums)) return;
    const std::optional<Size> stride =
        sample ? sample_stride_in(owner, assign.target, *sample) : std::nullopt;
    if (stride) {
      const Size& known = sample_strides_.try_emplace(target, *stride).first->second;
      if (known != *stride || reads_sums) fail_to_separate(owner);
    } else {
      extended_.insert(target);
    }
    if (extended_.contains(target) && sample_strides_.contains(target)) fail_to_separate(owner);
  }

  bool reads_extended(const Assign& assign) const {
    bool reads = false;
    for_each_read(assign, [&](const Ref& ref) { reads |= extended_.contains(ref.id()); });
    return reads;
  }

  // Nothing if the statement reads no array that has a slice for each sample.
  std::optional<SampleIterator> sample_iterator_of(TensorId owner, const Assign& assign) const {
    std::optional<SampleIterator> found;
    for_each_read(assign, [&](const Ref& ref) {
      if (!sample_strides_.contains(ref.id())) return;
      const SampleIterator sample = sample_iterator_in(ref);
      if (sample.iterator == nullptr || (found && *found != sample)) fail_to_separate(owner);
      found = sample;
    });
    return found;
  }

  SampleIterator sample_iterator_in(const Ref& ref) const {
    const Size& sample_stride = sample_strides_.at(ref.id());
    for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
      const Size stride = stride_of(ref, axis);
      if (!divides(stride, sample_stride)) continue;
      const Size inner = sample_stride / stride;
      if (divides(inner * samples_, ref.indexed[axis]))
        return {.iterator = iterator_along(ref, axis), .inner = inner};
    }
    return {};
  }

  // Nothing if all samples write to the same elements.
  std::optional<Size> sample_stride_in(TensorId owner, const Ref& target,
                                       const SampleIterator& sample) const {
    for (size_t axis = 0; axis < target.indices.size(); ++axis) {
      const auto& terms = target.indices[axis].terms;
      if (std::ranges::count(terms, sample.iterator, &IndexTerms::Scaled::iterator) == 0) continue;
      if (iterator_along(target, axis) != sample.iterator) fail_to_separate(owner);
      return stride_of(target, axis) * sample.inner;
    }
    return std::nullopt;
  }

  // The pass is private to this call, so its tensors are changed where they are.
  void extend() {
    std::vector<TensorId> changed;
    for (TensorId id = seed_ + 1; id < end_; ++id) {
      TensorRecord& record = state_.tensors[id];
      const auto is_extended = [&](const Array& array) { return extended_.contains(array.first); };
      if (std::ranges::none_of(arrays_written(record.forward), is_extended)) continue;
      record.forward = replace_assigns(record.forward, [&](const Assign& assign) {
        const bool changes = assign.logic && extended_.contains(assign.target.id());
        return Steps{std::make_shared<const Assign>(changes ? for_each_sample(id, assign) : assign)};
      });
      changed.push_back(id);
    }
    for (const TensorId id : extended_) {
      Shape shape = state_.shape_of(id);
      shape.batch.insert(shape.batch.begin(), samples_);
      state_.tensors[id].shape = state_.solver.add(OpenShape::exactly(shape), id, shape::ShapeKind::derived);
    }
    if (std::ranges::all_of(changed, [&](TensorId id) { return derive_again(id); })) return;
    const std::string message = caller_ +
                                ": its result cannot be differentiated, as it goes through a loop "
                                "or an operator without a second derivative";
    for (const TensorId id : results_) state_.tensors[id].backprop = {refusal_step(state_, message)};
  }

  Assign for_each_sample(TensorId owner, const Assign& original) const {
    Assign assign = spelled_out(state_, original);
    const auto sample = std::make_shared<const Iterator>(samples_);
    if (const auto old = sample_iterator_of(owner, assign))
      assign = with_own_sample_iterator(std::move(assign), *old, sample);
    assign.iterators.insert(assign.iterators.begin(), sample);
    return rewritten(std::move(assign), [&](Ref& ref) {
      if (!extended_.contains(ref.id())) return;
      ref.indices.insert(ref.indices.begin(), index_of(sample));
      ref.indexed.insert(ref.indexed.begin(), samples_);
    });
  }

  bool derive_again(TensorId id) {
    TensorRecord& record = state_.tensors[id];
    if (!record.has_grad) return true;
    if (record.scope != state_.current_scope() || std::ranges::any_of(record.backprop, refusal_in))
      return false;
    try {
      record.backprop = derive_backprop(state_, id, /*is_pointwise=*/false);
      return true;
    } catch (const Underivable&) {
      return false;
    }
  }

  GraphState& state_;
  std::string caller_;
  Size samples_;
  TensorId seed_;
  TensorId end_ = 0;
  std::map<TensorId, Size> sample_strides_;  // Of the arrays with a slice for each sample.
  std::set<TensorId> extended_;              // Those that get an axis for the samples.
  std::set<TensorId> results_;               // They get one in any case.
};

}  // namespace

std::vector<Tensor> keep_samples_apart(GraphState& state, const Tensor& seed,
                                       const std::vector<Tensor>& results, const std::string& caller) {
  return SampleSeparator(state, seed, caller).separate(results);
}

}  // namespace graft::detail
