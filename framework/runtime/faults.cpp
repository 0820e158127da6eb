#include "framework/runtime/faults.h"

#include "framework/base/error.h"

namespace graft::runtime {

void throw_index_out_of_range(const ir::Nodes& nodes, ir::NodeId table, ir::NodeId source, int64_t index,
                              int64_t extent) {
  const std::string& role = nodes[table].origin.role;
  if (role.starts_with(check_role)) throw Error(role.substr(check_role.size()));
  throw Error(text("index ", index, " from ", describe(nodes, source),
                   " is out of range: ", describe(nodes, table), " takes 0 to ", extent - 1));
}

void throw_too_deep(const ir::Nodes& nodes, ir::NodeId function, int max_depth) {
  throw Error(
      text("the function ", describe(nodes, function), " recurses past its max_depth of ", max_depth));
}

}  // namespace graft::runtime
