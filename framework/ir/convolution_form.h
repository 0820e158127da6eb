#pragma once

#include "framework/ir/code.h"

namespace graft::runtime {

/// The geometry of an assignment whose engine is one of the three convolutions.
struct ConvolutionForm {
  /// The first iterators. Output positions and then kernel positions follow.
  enum Iterator : uint8_t { sample, group, output_channel, input_channel, first_position };

  /// Part of a node as a strided array.
  struct View {
    ir::NodeId node = ir::NodeId::none;
    int64_t offset = 0;
    ir::Extents dims;
    ir::Extents strides;
  };

  explicit ConvolutionForm(const ir::Assignment& assignment);

  View image;     ///< sample, channel, positions
  View features;  ///< sample, channel, positions
  View filter;    ///< group, output channel, input channel, positions
  ir::Extents strides;
  ir::Extents dilations;  ///< 1 is dense.
  ir::Extents padding_before;
  ir::Extents padding_after;
  /// Whether oneDNN can describe it: each group's channels follow the last group's, the output has every
  /// position that fits, and no axes interleave.
  bool is_regular = true;
};

}  // namespace graft::runtime
