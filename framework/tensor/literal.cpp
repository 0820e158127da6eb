#include "framework/tensor/literal.h"

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {

Literal::Literal(std::initializer_list<Literal> items) : dims{std::ssize(items)} {
  for (const Literal& item : items) {
    if (item.dims != items.begin()->dims) {
      throw Error(text("a literal's lists differ in shape: [", join(items.begin()->dims, ","), "] and [",
                       join(item.dims, ","), ']'));
    }
    values.insert(values.end(), item.values.begin(), item.values.end());
  }
  if (items.size() > 0) dims.insert(dims.end(), items.begin()->dims.begin(), items.begin()->dims.end());
}

}  // namespace graft
