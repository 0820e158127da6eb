#pragma once

#include <functional>
#include <unordered_set>

#include "framework/base/id_table.h"
#include "framework/base/text.h"
#include "framework/shape/logic.h"

namespace graft::shape {

using ShapeId = size_t;
using ConstraintId = size_t;

/// Whose shape it is, for messages.
struct Owner {
  std::string name;
  Where where;
};

enum class ShapeKind : uint8_t {
  declared,  ///< The program gave it, perhaps in part: a parameter's, an input's. Inference starts at these.
  derived,   ///< The result of a constraint.
};

/// Infers shapes. Each logic passes on what it determines as soon as it can, in both directions. What is
/// still open when a shape is asked for is closed from its uses.
class Solver {
 public:
  /// `owner` names the shape that was added with this key.
  explicit Solver(std::function<Owner(size_t key)> owner) : owner_(std::move(owner)) {}

  ShapeId add(OpenShape shape, size_t key, ShapeKind kind);

  /// Relates the members, the result first. On a mismatch, throws with both names, shapes and source lines.
  ConstraintId constrain(std::string operation, Logic logic, std::vector<ShapeId> members);

  /// Closes the parameters that the shape depends on. Throws, naming the size, if nothing determines one.
  Shape close(ShapeId id);
  void close_members(ConstraintId id);

  /// What is known so far.
  const OpenShape& known(ShapeId id) const { return entries_[id].shape; }

  /// The most axes that a closed shape with outputs and no inputs has, among those that this open one is
  /// computed from. That tells data with an open bias from a weight that waits for its input row.
  size_t rank_of_data_behind(ShapeId id) const;

  bool has_spec(ConstraintId id) const { return constraints_[id].logic.spec != nullptr; }

  const Logic& logic(ConstraintId id) const { return constraints_[id].logic; }
  /// For a constraint whose members are closed.
  Projections project(ConstraintId id, const SizeValues& sizes) const;

  // For freeing what is no longer needed.

  size_t count() const { return entries_.count() + constraints_.count(); }
  size_t key(ShapeId id) const { return entries_[id].key; }
  const std::vector<ShapeId>& members(ConstraintId id) const { return constraints_[id].members; }
  /// The constraint that made the shape and, while it is open, all that may yet determine it.
  std::vector<ConstraintId> constraints_behind(ShapeId id) const;
  /// Frees the rest. The sets must hold the members of their constraints, and what is behind their shapes.
  void keep_only(const std::unordered_set<ShapeId>& shapes,
                 const std::unordered_set<ConstraintId>& constraints);

 private:
  struct Entry {
    OpenShape shape;
    size_t key = 0;
    bool is_declared = false;
    std::optional<ConstraintId> definition;      ///< The constraint whose result it is.
    std::vector<ConstraintId> open_constraints;  ///< Those that it joined while it was open.
  };
  struct Constraint {
    std::string operation;
    Logic logic;
    std::vector<ShapeId> members;
    bool is_settled = false;  ///< It has nothing more to tell or to check.
  };
  /// Why what the uses tell now may not be all.
  enum class Doubt : uint8_t {
    none,
    open_operand,  ///< It is broadcast with another open shape, which may yet grow.
    spec,          ///< An einsum spec uses it, which may yet determine it.
  };
  /// What an open shape's uses say of it.
  struct Uses {
    OpenShape joined;  ///< All that it is broadcast with.
    Doubt doubt = Doubt::none;
  };

  std::vector<OpenShape> shapes_of(const Constraint& constraint) const;
  void propagate(std::vector<ConstraintId> pending);

  // closing.cpp
  std::vector<ShapeId> open_sources(ShapeId id) const;
  Uses uses_of(ShapeId source) const;
  bool add_partner(ShapeId source, ShapeId partner, OpenShape& joined) const;
  bool close_from_uses(ShapeId source, Doubt accepted);
  bool close_some(const std::vector<ShapeId>& sources);
  [[noreturn]] void fail_undetermined(ShapeId id) const;

  std::string table(const std::vector<ShapeId>& ids) const;
  [[noreturn]] void fail(const Constraint& constraint, const Mismatch& mismatch) const;

  std::function<Owner(size_t)> owner_;
  IdTable<Entry> entries_;
  IdTable<Constraint> constraints_;
};

}  // namespace graft::shape
