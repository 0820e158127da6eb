#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/ir/access.h"
#include "framework/runtime/stage.h"

namespace graft::cpu {

/// Finds where a matrix starts, at a point of its statement's space.
class MatrixStart {
 public:
  MatrixStart(const ir::Access& access, const ir::Nodes& nodes)
      : access_(access),
        address_(runtime::affine_address(access)),
        element_bytes_(size_of(nodes[access.node].type)) {}

  template <class Element = std::byte>
  Element* at(const int64_t* point, const runtime::StageContext& context) const {
    const int64_t affine = runtime::evaluate(address_, point, context);
    const int64_t looked_up = runtime::looked_up_offset(access_, point, context);
    return reinterpret_cast<Element*>(context[access_.node].bytes_at(affine + looked_up, element_bytes_));
  }

 private:
  ir::Access access_;
  ir::Index address_;
  int64_t element_bytes_;
};

}  // namespace graft::cpu
