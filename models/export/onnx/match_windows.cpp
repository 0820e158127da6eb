// Finds the statements that slide a window over an image [sample, channel, positions...], and give a map of
// the same form.
//
//   y[n, f, o] += x[n, c, 2 * o + k - 1] * w[f, c, k]      =>      Conv(x, w, strides = [2], pads = [1, 1])
//   y[n, c, o] max= x[n, c, 2 * o + k]                     =>      MaxPool(x, strides = [2])
//
// With the window on the left side it is a ConvTranspose, and with a number for w an AveragePool.
// Needs: kernels, strides, dilations and padding that are numbers.
#include <algorithm>

#include "models/export/onnx/casts.h"
#include "models/export/onnx/patterns.h"

namespace graft::to_onnx {
namespace {

constexpr size_t first_spatial_axis = 2;
constexpr size_t max_spatial_rank = 3;

// The iterator that runs over just this axis, if one does.
std::optional<size_t> whole_axis(const Statement& statement, const Subscript& subscript) {
  const auto iterator = subscript.position.plain();
  return iterator && statement.extents[*iterator] == subscript.extent ? iterator : std::nullopt;
}

// On each spatial axis, image position = stride * place + dilation * tap - padding, and map position = place.
struct Windows {
  Integers kernel;
  Integers strides;
  Integers dilations;
  Integers pads;
  Iterators taps;
  Iterators others;  // The sample and the places.
  Sizes spare;       // How much longer the padded image is than the windows reach.

  bool add_axis(const Statement& statement, const Subscript& image, const Subscript& map) {
    auto [offset, scales, lookups] = image.position;
    const auto place = whole_axis(statement, map);
    if (!place || !scales.contains(*place) || scales.size() != 2 || !lookups.empty()) return false;
    const Size stride = scales.extract(*place).mapped();
    const auto& [tap, dilation] = *scales.begin();
    const Size& width = statement.extents[tap];
    const Size padding = 0 - offset;
    const auto is_positive = [](const Size& size) { return size.is_number() && size.number() > 0; };
    if (!std::ranges::all_of(Sizes{stride, dilation, width, padding + 1}, is_positive)) return false;
    kernel.push_back(width.number());
    strides.push_back(stride.number());
    dilations.push_back(dilation.number());
    pads.push_back(padding.number());
    taps.push_back(tap);
    others.push_back(*place);
    const Size reach = (map.extent - 1) * stride + (width - 1) * dilation + 1;
    spare.push_back(image.extent + 2 * padding - reach);
    return true;
  }

  // Whether the map has a place for every window that fits, as ONNX's results do.
  bool fill_the_image(const Access& map) const {
    for (size_t i = 0; i < spare.size(); ++i) {
      const Size last = map.subscripts[first_spatial_axis + i].extent - 1;
      // One fact in two spellings, as a size with symbols may simplify in only one of them.
      const bool no_stride_is_spare = spare[i] / strides[i] == 0;
      const bool last_place_is_last = (spare[i] + last * strides[i]) / strides[i] == last;
      if (!no_stride_is_spare && !last_place_is_last) return false;
    }
    return true;
  }

  Attributes attributes() const {
    Integers both_ends = pads;
    both_ends.insert(both_ends.end(), pads.begin(), pads.end());
    return {{"kernel_shape", kernel}, {"strides", strides}, {"pads", both_ends}};
  }
};

std::optional<Windows> windows_of(const Statement& statement, const Access& image, const Access& map) {
  const size_t rank = image.subscripts.size();
  const bool is_image = rank > first_spatial_axis && rank <= first_spatial_axis + max_spatial_rank;
  if (!is_image || map.subscripts.size() != rank) return std::nullopt;
  const auto sample = whole_axis(statement, image.subscripts[0]);
  if (!sample || sample != whole_axis(statement, map.subscripts[0])) return std::nullopt;
  Windows windows{.others = {*sample}};
  for (size_t axis = first_spatial_axis; axis < rank; ++axis) {
    if (!windows.add_axis(statement, image.subscripts[axis], map.subscripts[axis])) return std::nullopt;
  }
  return windows;
}

// Whether the windows and the channels have all iterators between them, and share none.
bool are_all_iterators(const Statement& statement, const Windows& windows, Iterators channels) {
  channels.insert(channels.end(), windows.taps.begin(), windows.taps.end());
  channels.insert(channels.end(), windows.others.begin(), windows.others.end());
  return are_distinct(channels) && channels.size() == statement.extents.size();
}

// The number of groups, if the filter is [group and feature, channel, taps...].
std::optional<int64_t> groups_of(const Statement& statement, const Windows& windows, const Access& image,
                                 const Access& map, const Access& filter) {
  if (filter.subscripts.size() != image.subscripts.size()) return std::nullopt;
  for (size_t i = 0; i < windows.taps.size(); ++i) {
    if (whole_axis(statement, filter.subscripts[first_spatial_axis + i]) != windows.taps[i]) {
      return std::nullopt;
    }
  }
  const auto channel = whole_axis(statement, filter.subscripts[1]);
  const Subscript& features = map.subscripts[1];
  const Subscript& channels = image.subscripts[1];
  for (const Subscript* subscript : {&features, &channels, filter.subscripts.data()}) {
    const auto run = statement.run_of(*subscript);
    if (!run || run->length != subscript->extent) return std::nullopt;
  }
  if (!channel || features.position.scales != filter.subscripts[0].position.scales) return std::nullopt;

  // The image's channel is `channels of a group * group + channel`. Without `channel`, the group is left.
  auto group = channels.position.scales;
  const auto within = group.extract(*channel);
  if (!within || within.mapped() != 1 || group.size() > 1) return std::nullopt;
  Iterators iterators{*channel};
  for (const auto& term : features.position.scales) iterators.push_back(term.first);
  if (!are_all_iterators(statement, windows, iterators)) return std::nullopt;
  if (group.empty()) return 1;

  // The group must be the slowest iterator of the features too.
  const Size& count = statement.extents[group.begin()->first];
  const auto stride = features.position.scales.find(group.begin()->first);
  const bool leads = stride != features.position.scales.end() && stride->second * count == features.extent;
  return leads && count.is_number() ? std::optional(count.number()) : std::nullopt;
}

Value floats(Context& context, const Access& access) {
  return cast(context.net, context.read(access.tensor, access.view()), Type::f32);
}

enum class Direction : uint8_t { image_to_map, map_to_image };

std::optional<Value> match_convolution(Context& context, const Statement& statement, const Access& source,
                                       const Access& filter, Direction direction) {
  const bool is_transposed = direction == Direction::map_to_image;
  const Access& image = is_transposed ? statement.target : source;
  const Access& map = is_transposed ? source : statement.target;
  const auto windows = windows_of(statement, image, map);
  const auto groups = windows ? groups_of(statement, *windows, image, map, filter) : std::nullopt;
  if (!groups || !windows->fill_the_image(map)) return std::nullopt;
  Attributes attributes = windows->attributes();
  attributes.insert({{"dilations", windows->dilations}, {"group", *groups}});
  if (is_transposed) {
    if (!std::ranges::all_of(windows->spare, &Size::is_number)) return std::nullopt;
    Integers extra;
    for (const Size& spare : windows->spare) extra.push_back(spare.number());
    attributes.emplace("output_padding", extra);
  }
  return context.net.add(is_transposed ? "ConvTranspose" : "Conv",
                         {floats(context, source), floats(context, filter)}, Type::f32,
                         statement.target.view(), attributes);
}

// With a weight, the windows' weighted sums, and without one their maxima.
std::optional<Value> match_pooling(Context& context, const Statement& statement, const Access& image,
                                   std::optional<double> weight) {
  const Access& map = statement.target;
  const auto windows = windows_of(statement, image, map);
  if (!windows || !windows->fill_the_image(map)) return std::nullopt;
  const auto channel = whole_axis(statement, image.subscripts[1]);
  if (!channel || channel != whole_axis(statement, map.subscripts[1])) return std::nullopt;
  if (!are_all_iterators(statement, *windows, {*channel})) return std::nullopt;
  for (size_t i = 0; i < windows->taps.size(); ++i) {
    if (windows->dilations[i] != 1 || windows->pads[i] >= windows->kernel[i]) return std::nullopt;
  }
  Net& net = context.net;
  Attributes attributes = windows->attributes();
  if (!weight) return net.add("MaxPool", {floats(context, image)}, Type::f32, map.view(), attributes);
  attributes.emplace("count_include_pad", 1);
  Value mean = net.add("AveragePool", {floats(context, image)}, Type::f32, map.view(), attributes);
  const int64_t taps = product(statement.extents_of(windows->taps)).number();
  const double factor = *weight * static_cast<double>(taps);
  if (static_cast<float>(factor) == 1) return mean;
  return net.add("Mul", {mean, net.number(factor)}, Type::f32, map.view());
}

}  // namespace

std::optional<Value> match_windows(Context& context, const Statement& statement) {
  const Formula& value = statement.value;
  if (statement.accumulator == ir::Accumulator::max && value.op == ir::Op::load) {
    return match_pooling(context, statement, value.access, std::nullopt);
  }
  if (statement.accumulator != ir::Accumulator::add || value.op != ir::Op::mul) return std::nullopt;
  for (const size_t first : {0, 1}) {
    const Formula& source = value.args[first];
    const Formula& weight = value.args[1 - first];
    if (source.op != ir::Op::load) continue;
    if (weight.is_number()) return match_pooling(context, statement, source.access, weight.number);
    if (weight.op != ir::Op::load) continue;
    for (const Direction direction : {Direction::image_to_map, Direction::map_to_image}) {
      auto result = match_convolution(context, statement, source.access, weight.access, direction);
      if (result) return result;
    }
  }
  return std::nullopt;
}

}  // namespace graft::to_onnx
