#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "framework/tensor/detail/state.h"
#include "framework/tensor/gather/timeline.h"

namespace graft::detail {

/// Visits are numbered as they start, so one that lies inside another has the higher number.
using VisitId = size_t;
inline constexpr VisitId no_visit = 0;

/// Whether a run that comes to a body also enters it.
enum class Entered : uint8_t { always, perhaps };

/// One place in a routine where a scope's code stands. Code that is included twice is visited twice.
struct Visit {
  ScopeId scope = root_scope;
  VisitId parent = no_visit;
  bool may_be_skipped = false;  ///< A run may pass over it, or over a visit around it.
  VisitId round = no_visit;     ///< The nearest body that holds a training step: itself, or one around it.
  Time started_at = 0;

  // The training step that is under way in it.
  bool has_step = false;              ///< One has started in this very visit, and has not reached backprop.
  std::shared_ptr<Assign> advance;    ///< The statement that gives it new random numbers.
  std::set<TensorId> saved_for_undo;  ///< Staged tensors.
};

/// The scopes that gathering is in, and where the statements of each go.
class Visits {
 public:
  Visit& operator[](VisitId id) { return visits_[id]; }
  /// The scope's latest visit.
  VisitId of(ScopeId scope) { return scopes_[scope].visit; }
  /// Where the scope's statements go. Null while it is closed.
  Steps*& out(ScopeId scope) { return scopes_[scope].out; }

  /// Starts a visit inside the latest one of `outer`, whose step it goes on with.
  void start(ScopeId scope, ScopeId outer, Entered entered, Time time) {
    Visit visit = visits_[of(outer)];
    visit.scope = scope;
    visit.parent = of(outer);
    if (entered == Entered::perhaps) visit.may_be_skipped = true;
    visit.started_at = time;
    visit.has_step = false;
    scopes_[scope].visit = visits_.size();
    visits_.push_back(std::move(visit));
  }

  /// The visit if it is still open, or else the nearest open one around it.
  VisitId nearest_open(VisitId id) {
    const auto is_open = [&](const Visit& visit) {
      return out(visit.scope) != nullptr && of(visit.scope) == id;
    };
    while (id != no_visit && !is_open(visits_[id])) id = visits_[id].parent;
    return id;
  }

  /// The visit if every run reaches it, or else the nearest one around it that every run does.
  VisitId nearest_certain(VisitId id) const {
    while (visits_[id].may_be_skipped) id = visits_[id].parent;
    return id;
  }

  /// The time of code that is added to `outer` from inside `inner`: it runs before all of that body.
  Time time_in(VisitId outer, VisitId inner, Time now) const {
    for (; inner > outer; inner = visits_[inner].parent) now = visits_[inner].started_at;
    return now;
  }

 private:
  struct OpenScope {
    Steps* out = nullptr;
    VisitId visit = no_visit;
  };
  std::deque<Visit> visits_{Visit{}};  ///< The first stands for `no_visit`.
  std::map<ScopeId, OpenScope> scopes_;
};

}  // namespace graft::detail
