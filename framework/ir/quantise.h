#pragma once

#include <cstdint>
#include <optional>

#include "framework/ir/code.h"
#include "framework/ir/matmul.h"

/// How an operand of a matmul becomes 8-bit integers with a scale for each row. A *row* runs along the depth
/// of the product, so it is a row of A, or a column of B.
///
/// A few channels of a language model hold outliers, which would take all the levels. So each block of 64
/// values is first rotated by a Hadamard matrix, which spreads them. Rotating both operands leaves their
/// product as it was, but for a factor of 64. Three statements say all that, and run as one stage:
///
///     rotated[m, 64*b+i] =+ x[m, 64*b+j] * hadamard(i, j) / 64       past its depth, x counts as zeros
///     scale[m] =max max(abs(rotated[m, k]) / levels, least_scale)
///     q[m, k] =+ round(rotated[m, k] * (1 / scale[m]))
///
/// A NaN or an infinity in a row leaves it no finite scale, and so reaches the product. `rotated` never gets
/// memory. Only this stage and the scaled matmul touch q, so the order of its bytes is their own affair.
namespace graft::ir {

inline constexpr int64_t rotation_block = 64;

/// Both operands of a product get the same levels. Without VNNI, pairs of products are added in 16 bits, with
/// B moved up to be positive: 2 x 90 x 182 just fits. That loses less than 127 levels for one and 63 for the
/// other.
inline constexpr int all_levels = 127;
inline constexpr int levels_for_narrow_sums = 90;

/// The smallest normal float: its inverse is finite, so a row of zeros needs no case of its own.
inline constexpr float least_scale = 0x1p-126F;

/// Where a stage may put the bytes of q.
enum class QuantisedOrder : uint8_t {
  rows,    ///< For A. Each row keeps to its own bytes, so that a slice's memory can hold some of them.
  panels,  ///< For B. q and the scales have room for whole panels of rows, each in an order of its own.
};

inline constexpr int64_t quantised_panel_rows = 32;

/// What a row of q has beyond its depth. A's rows so keep to cache lines, and out of each other's cache sets.
/// B's have room for their zero point. Readers tell the orders apart by this.
constexpr int64_t spare_row_bytes(QuantisedOrder order) { return order == QuantisedOrder::rows ? 64 : 4; }

/// The three statements, by the names of their parts. It points into them.
struct Quantisation {
  /// x, with the depth as its columns. The first iterator of all three accesses is the row.
  Matrix source;
  const Access& values;
  const Access& scales;
  /// q lies in [-levels, levels].
  int levels = 0;
  QuantisedOrder order = QuantisedOrder::rows;
};

/// Which of the three statements an assignment is.
enum class QuantiseStep : uint8_t { rotate, scale, round };
inline constexpr int64_t quantise_steps = 3;

/// Nothing for any other engine.
std::optional<QuantiseStep> quantise_step(const Assignment& assignment);
/// Whether it is the second or the third, and so runs in one stage with the statement before it.
bool continues_quantisation(const Assignment& assignment);

/// Whether the code is just the three statements.
bool is_quantisation(const Code& code);
/// It must be.
Quantisation as_quantisation(const Code& code);

/// The three statements as one, for passes that move or repeat statements.
Section quantising_section(Code code);

/// An operand, quantised into new temporaries.
struct QuantisedOperand {
  Code code;
  NodeId values = NodeId::none;
  NodeId scales = NodeId::none;
};

/// Quantises the A (`rows`) or the B (`panels`) of a matmul that is not batched.
QuantisedOperand quantise_operand(const Assignment& matmul, QuantisedOrder order, int levels, Nodes& nodes);

/// Makes the matmul multiply these in place of its own operands.
void multiply_quantised(Assignment& matmul, const QuantisedOperand& a, const QuantisedOperand& b,
                        const Nodes& nodes);

}  // namespace graft::ir
