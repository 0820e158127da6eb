#include "models/export/onnx/iterators.h"

#include <algorithm>

namespace graft::to_onnx {

bool has(const Iterators& iterators, size_t iterator) { return std::ranges::count(iterators, iterator) > 0; }

Iterators joined(const Iterators& first, const Iterators& second) {
  Iterators all;
  for (const Iterators* part : {&first, &second}) {
    for (const size_t iterator : *part) {
      if (!has(all, iterator)) all.push_back(iterator);
    }
  }
  return all;
}

Iterators distinct(const Iterators& iterators) { return joined(iterators, Iterators()); }

Iterators shared(Iterators first, const Iterators& second) {
  std::erase_if(first, [&](size_t iterator) { return !has(second, iterator); });
  return first;
}

Iterators without(Iterators first, const Iterators& second) {
  std::erase_if(first, [&](size_t iterator) { return has(second, iterator); });
  return first;
}

bool are_distinct(const Iterators& iterators) { return distinct(iterators).size() == iterators.size(); }

}  // namespace graft::to_onnx
