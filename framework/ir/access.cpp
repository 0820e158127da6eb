#include "framework/ir/access.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace graft::ir {
namespace {

// Whether the iterators are like the digits of a number: each one's step is longer than all the shorter ones
// can add up to. Then the index's value tells each of them.
bool has_digit_form(const Index& index, const Extents& space) {
  const auto step = [&](size_t i) {
    return index.scales[i] != 0 && space[i] > 1 ? std::abs(index.scales[i]) : 0;
  };
  for (size_t i = 0; i < index.scales.size(); ++i) {
    if (step(i) == 0) continue;
    int64_t reach = 0;
    for (size_t other = 0; other < index.scales.size(); ++other) {
      if (other != i && step(other) != 0 && step(other) <= step(i)) reach += step(other) * (space[other] - 1);
    }
    if (step(i) <= reach) return false;
  }
  return true;
}

bool has_iterators(const Index& index) {
  return std::ranges::any_of(index.scales, [](int64_t scale) { return scale != 0; });
}

// Whether one of its lookups reads different elements at different points.
bool gathers(const Index& index) {
  for (const Lookup& lookup : index.lookups) {
    for (const Subscript& subscript : lookup.source.subscripts) {
      if (has_iterators(subscript.index) || gathers(subscript.index)) return true;
    }
  }
  return false;
}

}  // namespace

bool Access::operator==(const Access&) const = default;

Index Index::iterator(size_t which) {
  Index index;
  index.scales.resize(which + 1);
  index.scales[which] = 1;
  return index;
}

Index& Index::add(const Index& other, int64_t factor) {
  if (factor == 0) return *this;
  offset += factor * other.offset;
  scales.resize(std::max(scales.size(), other.scales.size()));
  for (size_t i = 0; i < other.scales.size(); ++i) scales[i] += factor * other.scales[i];
  for (const Lookup& lookup : other.lookups)
    lookups.push_back(
        {.scale = factor * lookup.scale, .source = lookup.source, .reads_i64 = lookup.reads_i64});
  return *this;
}

bool Index::operator==(const Index& other) const {
  for (size_t i = 0; i < std::max(scales.size(), other.scales.size()); ++i) {
    if (scale(i) != other.scale(i)) return false;
  }
  return offset == other.offset && lookups == other.lookups;
}

Extents row_major_strides(const Extents& dims) {
  Extents strides(dims.size(), 1);
  for (int64_t axis = std::ssize(dims) - 2; axis >= 0; --axis)
    strides[axis] = strides[axis + 1] * dims[axis + 1];
  return strides;
}

Access access(NodeId node, const Extents& dims, std::vector<Index> indices) {
  Access result{.node = node};
  result.subscripts.resize(dims.size());
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    result.subscripts[axis] = {.index = std::move(indices[axis]), .extent = dims[axis], .stride = stride};
    stride *= dims[axis];
  }
  return result;
}

Access whole(NodeId node, const Extents& dims) {
  std::vector<Index> indices(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) indices[axis] = Index::iterator(axis);
  return access(node, dims, std::move(indices));
}

Index address(const Access& access) {
  Index sum;
  for (const Subscript& subscript : access.subscripts) sum.add(subscript.index, subscript.stride);
  return sum;
}

int64_t stride_along(const Access& access, size_t iterator) {
  int64_t stride = 0;
  for (const Subscript& each : access.subscripts) stride += each.index.scale(iterator) * each.stride;
  return stride;
}

Interval range(const Index& index, const Extents& space) {
  Interval result{.low = index.offset, .high = index.offset};
  for (size_t i = 0; i < index.scales.size(); ++i) {
    if (index.scales[i] == 0) continue;
    int64_t& bound = index.scales[i] < 0 ? result.low : result.high;
    bound += index.scales[i] * (space[i] - 1);
  }
  return result;
}

bool is_padded(const Subscript& subscript, const Extents& space) {
  if (!subscript.index.lookups.empty()) return false;
  const auto [low, high] = range(subscript.index, space);
  return low < 0 || high >= subscript.extent;
}

bool is_checked(const Subscript& subscript, const Extents& space) {
  return !subscript.index.lookups.empty() || is_padded(subscript, space);
}

bool depends_on(const Index& index, size_t iterator) {
  const auto source_depends = [&](const Lookup& lookup) { return depends_on(lookup.source, iterator); };
  return index.scale(iterator) != 0 || std::ranges::any_of(index.lookups, source_depends);
}

bool depends_on(const Access& access, size_t iterator) {
  return std::ranges::any_of(
      access.subscripts, [&](const Subscript& subscript) { return depends_on(subscript.index, iterator); });
}

int64_t points_used(const Access& access, const Extents& space) {
  int64_t points = 1;
  for (size_t i = 0; i < space.size(); ++i) {
    if (depends_on(access, i)) points *= space[i];
  }
  return points;
}

bool gathers(const Access& access) {
  return std::ranges::any_of(access.subscripts, [](const Subscript& subscript) {
    const Index& index = subscript.index;
    return gathers(index) || (!index.lookups.empty() && has_iterators(index));
  });
}

bool repeats_an_iterator(const Access& access) {
  for (const Subscript& subscript : access.subscripts) {
    for (size_t i = 0; i < subscript.index.scales.size(); ++i) {
      const auto has_it = [&](const Subscript& each) { return each.index.scale(i) != 0; };
      if (has_it(subscript) && std::ranges::count_if(access.subscripts, has_it) > 1) return true;
    }
  }
  return false;
}

bool separates_its_iterators(const Access& access, const Extents& space) {
  for (size_t i = 0; i < space.size(); ++i) {
    if (space[i] <= 1 || !depends_on(access, i)) continue;
    const auto tells_it = [&](const Subscript& subscript) {
      return subscript.index.scale(i) != 0 && !gathers(subscript.index) &&
             has_digit_form(subscript.index, space);
    };
    if (std::ranges::none_of(access.subscripts, tells_it)) return false;
  }
  return true;
}

bool is_injective(const Access& access, const Extents& space) {
  for (size_t i = 0; i < space.size(); ++i) {
    if (space[i] > 1 && !depends_on(access, i)) return false;
  }
  return separates_its_iterators(access, space);
}

}  // namespace graft::ir
