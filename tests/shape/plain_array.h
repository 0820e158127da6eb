#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

// NumPy's rules in plain loops. Nothing here knows of rows.
namespace graft::test::numpy {

using Dims = std::vector<int64_t>;

inline int64_t count_of(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

/// Every index into these sizes, in row-major order.
inline std::vector<Dims> indices_of(const Dims& dims) {
  std::vector<Dims> all;
  for (int64_t flat = 0; flat < count_of(dims); ++flat) {
    Dims index(dims.size());
    int64_t rest = flat;
    for (size_t axis = dims.size(); axis-- > 0;) {
      index[axis] = rest % dims[axis];
      rest /= dims[axis];
    }
    all.push_back(index);
  }
  return all;
}

struct Array {
  Dims dims;
  std::vector<float> values;

  int rank() const { return static_cast<int>(dims.size()); }

  /// Broadcasts: the index may have more axes, and any position in an axis of size 1.
  size_t offset(const Dims& index) const {
    const size_t skipped = index.size() - dims.size();
    int64_t flat = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      flat = flat * dims[axis] + (dims[axis] == 1 ? 0 : index[skipped + axis]);
    }
    return static_cast<size_t>(flat);
  }
  float at(const Dims& index) const { return values[offset(index)]; }
};

inline Array tabulate(const Dims& dims, const std::function<float(const Dims&)>& element) {
  Array result{dims, {}};
  for (const Dims& index : indices_of(dims)) result.values.push_back(element(index));
  return result;
}

inline Dims inserted(Dims dims, int axis, int64_t value) {
  dims.insert(dims.begin() + axis, value);
  return dims;
}

inline Dims erased(Dims dims, int axis) {
  dims.erase(dims.begin() + axis);
  return dims;
}

/// For sizes that do broadcast.
inline Dims broadcast(Dims a, Dims b) {
  while (a.size() < b.size()) a = inserted(a, 0, 1);
  while (b.size() < a.size()) b = inserted(b, 0, 1);
  for (size_t axis = 0; axis < a.size(); ++axis) a[axis] = std::max(a[axis], b[axis]);
  return a;
}

/// One string of labels for each operand. A size of 1 broadcasts.
inline Array einsum(const std::vector<std::string>& labels, const std::vector<Array>& operands,
                    const std::string& kept) {
  std::map<char, int64_t> sizes;
  for (size_t i = 0; i < operands.size(); ++i) {
    for (size_t axis = 0; axis < labels[i].size(); ++axis) {
      int64_t& size = sizes[labels[i][axis]];
      size = std::max(size, operands[i].dims[axis]);
    }
  }
  std::string all;
  Dims space;
  for (const auto& [label, size] : sizes) {
    all += label;
    space.push_back(size);
  }
  const auto select = [&](const std::string& wanted, const Dims& from) {
    Dims part;
    for (const char label : wanted) part.push_back(from[all.find(label)]);
    return part;
  };
  Array result = tabulate(select(kept, space), [](const Dims&) { return 0.0F; });
  for (const Dims& point : indices_of(space)) {
    float product = 1;
    for (size_t i = 0; i < operands.size(); ++i) product *= operands[i].at(select(labels[i], point));
    result.values[result.offset(select(kept, point))] += product;
  }
  return result;
}

/// For up to five axes.
inline Array matmul(const Array& a, const Array& b) {
  const auto last = [](const std::string& labels, int count) {
    return labels.substr(labels.size() - static_cast<size_t>(count));
  };
  const std::string stack = last("abc", std::max({a.rank(), b.rank(), 2}) - 2);
  const std::string kept = stack + (a.rank() > 1 ? "i" : "") + (b.rank() > 1 ? "j" : "");
  return einsum({last("abcik", a.rank()), b.rank() > 1 ? last("abckj", b.rank()) : "k"}, {a, b}, kept);
}

}  // namespace graft::test::numpy
