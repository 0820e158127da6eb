#include "framework/compile/products/convolution_windows.h"

#include "framework/ir/assignment.h"

namespace graft::compile {

using namespace ir;

std::optional<Convolution::Iterator> part_played_by(size_t iterator, const ConvolutionAccesses& arrays) {
  const bool in_image = depends_on(arrays.image, iterator);
  const bool in_features = depends_on(arrays.features, iterator);
  const bool in_filter = depends_on(arrays.filter, iterator);
  if (in_image && in_features && in_filter) return Convolution::group;
  if (in_image && in_features) return Convolution::sample;
  if (in_image && in_filter) return Convolution::input_channel;
  if (in_features && in_filter) return Convolution::output_channel;
  return std::nullopt;
}

std::optional<Windows> find_windows(const Assignment& assignment, const ConvolutionAccesses& arrays) {
  // Libraries convolve along one, two or three axes.
  constexpr size_t max_windows = 3;
  const auto is_window = [&](size_t output, size_t kernel) {
    const bool is_output = depends_on(arrays.features, output) && !depends_on(arrays.filter, output);
    const bool is_kernel = depends_on(arrays.filter, kernel) && !depends_on(arrays.features, kernel);
    return is_output && is_kernel;
  };
  if (repeats_an_iterator(arrays.image)) return std::nullopt;
  Windows windows;
  for (const Subscript& subscript : arrays.image.subscripts) {
    std::vector<size_t> terms =
        iterators_where(assignment, [&](size_t i) { return depends_on(subscript.index, i); });
    const bool is_pair = terms.size() == 2;
    if (is_pair && is_window(terms.back(), terms.front())) std::ranges::reverse(terms);
    if (is_pair && is_window(terms.front(), terms.back())) {
      windows.outputs.push_back(terms.front());
      windows.kernels.push_back(terms.back());
    } else if (is_padded(subscript, assignment.space)) {
      return std::nullopt;
    }
  }
  if (windows.outputs.empty() || windows.outputs.size() > max_windows) return std::nullopt;
  return windows;
}

}  // namespace graft::compile
