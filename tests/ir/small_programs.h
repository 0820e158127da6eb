#pragma once

#include <gmock/gmock.h>

#include "framework/base/error.h"
#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"

namespace graft::ir {

/// Writes programs over arrays of two elements.
class SmallProgram : public testing::Test {
 protected:
  NodeId node(const std::string& name, Storage storage = Storage::persistent) {
    return program.nodes.add({.origin = {.name = name}, .dims = {2}, .storage = storage});
  }
  NodeId integer(const std::string& name) {
    return program.nodes.add({.origin = {.name = name}, .type = ElementType::i32});
  }
  static Expr read(NodeId id) { return load(whole(id, {2})); }
  static Assignment assign(NodeId id, Expr value) {
    return {.space = {2}, .target = whole(id, {2}), .value = std::move(value)};
  }
  std::string printed() const { return to_string(program.code, program.nodes); }

  /// What a checker says about this code, or "" if it passes.
  std::string complaint(void (*check)(const Program&), Code code) const {
    try {
      check({program.nodes, std::move(code)});
    } catch (const InternalError& error) {
      return error.what();
    }
    return "";
  }

  Program program;
};

}  // namespace graft::ir
