#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace graft::shape {

/// One axis of a spec: `i`, the pinned position `2`, or an affine index such as `2*o+k-1`.
struct AxisPattern {
  struct Term {
    int64_t scale;
    std::string label;
    size_t written_at = 0;  ///< In the source, for messages.
  };
  std::vector<Term> terms;
  int64_t offset = 0;  ///< A negative one pads both ends.

  static AxisPattern plain(const std::string& label) { return {.terms = {{.scale = 1, .label = label}}}; }
  bool is_plain() const { return terms.size() == 1 && terms[0].scale == 1 && offset == 0; }
};

struct RowPattern {
  std::vector<AxisPattern> axes;
  std::optional<std::string> variable;  ///< Stands for any number of axes.
  size_t variable_position = 0;         ///< How many of `axes` come before it.
  size_t variable_written_at = 0;
};

/// In stored order: batch, output, input. NumPy's spelling has a single row, which spans all three.
using ShapePattern = std::vector<RowPattern>;

struct EinsumSpec {
  std::string source;
  std::vector<ShapePattern> patterns;  ///< The result, then the operands.
};

/// Reads `ij;jk=>ik` with rows, or NumPy's `ij,jk->ik`. An error shows the position in the spec.
EinsumSpec parse_einsum(const std::string& source);

/// Throws if the result has a label or a row variable that no operand has.
void require_result_from_operands(const EinsumSpec& spec);

/// The input and output rows of the logics `@` and `T`. Their batch rows broadcast.
const EinsumSpec& compose_spec();
const EinsumSpec& transpose_spec();

}  // namespace graft::shape
