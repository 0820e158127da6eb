#include "framework/runtime/stage.h"

#include "framework/runtime/overflow.h"

namespace graft::runtime {
namespace {

int64_t checked_offset(ir::NodeId node, const ir::Subscript& subscript, const int64_t* point,
                       const StageContext& context) {
  const int64_t index = evaluate(subscript.index, point, context);
  if (!subscript.index.lookups.empty() && (index < 0 || index >= subscript.extent)) {
    throw IndexFault{.table = node,
                     .source = subscript.index.lookups.front().source.node,
                     .index = index,
                     .extent = subscript.extent};
  }
  return index * subscript.stride;
}

}  // namespace

int64_t evaluate(const ir::Index& index, const int64_t* point, const StageContext& context) {
  int64_t sum = index.offset;
  for (size_t i = 0; i < index.scales.size(); ++i) {
    if (index.scales[i] != 0) sum += index.scales[i] * point[i];
  }
  for (const auto& [scale, source, reads_i64] : index.lookups) {
    int64_t address = 0;
    for (const ir::Subscript& subscript : source.subscripts)
      address += checked_offset(source.node, subscript, point, context);
    if (reads_i64) {
      sum = add_lookup(sum, scale, *context[source.node].at<int64_t>(address));
    } else {
      sum += scale * *context[source.node].at<int32_t>(address);
    }
  }
  return sum;
}

int64_t looked_up_offset(const ir::Access& access, const int64_t* point, const StageContext& context) {
  int64_t offset = 0;
  for (const ir::Subscript& subscript : access.subscripts) {
    if (!subscript.index.lookups.empty()) offset += checked_offset(access.node, subscript, point, context);
  }
  return offset;
}

ir::Index affine_address(const ir::Access& access) {
  ir::Index sum;
  for (const ir::Subscript& subscript : access.subscripts) {
    if (subscript.index.lookups.empty()) sum.add(subscript.index, subscript.stride);
  }
  return sum;
}

}  // namespace graft::runtime
