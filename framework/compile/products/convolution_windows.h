#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "framework/ir/convolution.h"

/// Tells which part each iterator of a product plays, if its arrays are those of a convolution.
namespace graft::compile {

/// The iterators of the image's windows: for each, an output position and a kernel position.
struct Windows {
  std::vector<size_t> outputs;
  std::vector<size_t> kernels;

  bool use(size_t iterator) const {
    return std::ranges::count(outputs, iterator) > 0 || std::ranges::count(kernels, iterator) > 0;
  }
};

/// Nothing if the image is padded outside its windows, or has one iterator on two axes.
std::optional<Windows> find_windows(const ir::Assignment& assignment, const ir::ConvolutionAccesses& arrays);

/// The part that an iterator outside the windows plays, going by the arrays that use it.
std::optional<ir::Convolution::Iterator> part_played_by(size_t iterator,
                                                        const ir::ConvolutionAccesses& arrays);

}  // namespace graft::compile
