#pragma once

#include "tests/ops/cases.h"

namespace graft::test {

/// A function on inputs x0, x1, ... in a graph of its own.
struct ExportCase {
  std::string name;
  Graph graph;
  Tensors inputs;
  Tensor result;
  SizeValues sizes;  ///< Values that suit its symbols.
};

/// Every operator, scans, and operators such as users write: each with sizes that are numbers, with symbols
/// for the first input's sizes but its second, and with symbols throughout.
void for_each_export_case(const std::function<void(const ExportCase&)>& use);

}  // namespace graft::test
