#pragma once

#include <optional>

#include "framework/ir/code.h"

namespace graft::compile {

/// `target += a * b * factor` on f32 nodes, with no gather or scatter: what matmuls and convolutions are made
/// of.
struct Product {
  ir::Access a;
  ir::Access b;
  double factor = 1;
};

std::optional<Product> as_product(const ir::Assignment& assignment, const ir::Nodes& nodes);

}  // namespace graft::compile
