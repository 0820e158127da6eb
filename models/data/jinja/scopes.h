#pragma once

#include <string_view>
#include <vector>

#include "models/data/jinja/value.h"

namespace graft::jinja {

/// The variables of a running template. Each turn of a loop and each call of a macro has a scope of its own,
/// and `set` changes only the innermost.
class Scopes {
 public:
  /// Holds a scope open.
  class Guard {
   public:
    /// Inside the innermost scope.
    explicit Guard(Scopes& scopes);
    /// Inside the scope where the macro was defined. Throws if that has ended.
    Guard(Scopes& scopes, const Macro& macro);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

   private:
    Scopes& scopes_;
  };

  /// The name must outlive the scope.
  void set(std::string_view name, Value value);

  /// Null if there is no such variable. Valid until the next change.
  const Value* find(std::string_view name) const;

  size_t innermost_serial() const { return scopes_.back().serial; }

 private:
  struct Variable {
    std::string_view name;
    Value value;
  };

  struct Scope {
    size_t first_variable = 0;
    size_t parent = 0;  ///< Its place in `scopes_`.
    size_t serial = 0;
  };

  void open(size_t parent);
  /// The variable's place in `variables_`, or the size of that if this one scope lacks it.
  size_t find_in(size_t scope, std::string_view name) const;

  std::vector<Variable> variables_;
  std::vector<Scope> scopes_ = {Scope{}};
  size_t last_serial_ = 0;
};

}  // namespace graft::jinja
