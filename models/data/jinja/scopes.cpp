#include "models/data/jinja/scopes.h"

#include <utility>

#include "models/data/jinja/budget.h"

namespace graft::jinja {

Scopes::Guard::Guard(Scopes& scopes) : scopes_(scopes) { scopes.open(scopes.scopes_.size() - 1); }

Scopes::Guard::Guard(Scopes& scopes, const Macro& macro) : scopes_(scopes) {
  size_t parent = 0;
  while (parent < scopes.scopes_.size() && scopes.scopes_[parent].serial != macro.scope) ++parent;
  if (parent == scopes.scopes_.size()) fail("a macro is called after the block that defined it has ended");
  scopes.open(parent);
}

Scopes::Guard::~Guard() {
  scopes_.variables_.resize(scopes_.scopes_.back().first_variable);
  scopes_.scopes_.pop_back();
}

void Scopes::open(size_t parent) {
  scopes_.push_back({.first_variable = variables_.size(), .parent = parent, .serial = ++last_serial_});
}

size_t Scopes::find_in(size_t scope, std::string_view name) const {
  const size_t begin = scopes_[scope].first_variable;
  const size_t end = scope + 1 < scopes_.size() ? scopes_[scope + 1].first_variable : variables_.size();
  spend_on_bytes((end - begin) * name.size());
  for (size_t place = begin; place < end; ++place) {
    if (variables_[place].name == name) return place;
  }
  return variables_.size();
}

void Scopes::set(std::string_view name, Value value) {
  const size_t place = find_in(scopes_.size() - 1, name);
  if (place == variables_.size()) variables_.push_back({.name = name});
  variables_[place].value = std::move(value);
}

const Value* Scopes::find(std::string_view name) const {
  for (size_t scope = scopes_.size() - 1;; scope = scopes_[scope].parent) {
    if (const size_t place = find_in(scope, name); place < variables_.size()) return &variables_[place].value;
    if (scope == 0) return nullptr;
  }
}

}  // namespace graft::jinja
