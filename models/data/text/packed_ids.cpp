#include "models/data/text/packed_ids.h"

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {

PackedIds::PackedIds(int64_t vocabulary, size_t text_bytes) : vocabulary_(vocabulary) {
  // A vector that grows holds its ids twice for a moment, while room that is never touched costs no memory.
  constexpr size_t fewest_usual_bytes_in_a_token = 2;
  const size_t room = text_bytes / fewest_usual_bytes_in_a_token;
  if (is_narrow()) {
    narrow_.reserve(room);
  } else {
    wide_.reserve(room);
  }
}

void PackedIds::append(std::span<const int32_t> ids) {
  if (ids.empty()) return;
  if (const int32_t largest = std::ranges::max(ids); largest >= vocabulary_) {
    throw Error(
        text("the tokenizer gives the id ", largest, ", and the model has only ", vocabulary_, " tokens"));
  }
  if (is_narrow()) {
    narrow_.insert(narrow_.end(), ids.begin(), ids.end());
  } else {
    wide_.insert(wide_.end(), ids.begin(), ids.end());
  }
}

Array PackedIds::take(const std::string& name) {
  const ArrayLayout layout{.type = is_narrow() ? ElementType::u16 : ElementType::i32, .dims = {count()}};
  const Blob blob = is_narrow() ? Blob(name, std::move(narrow_)) : Blob(name, std::move(wide_));
  return {blob, blob.bytes(), layout};
}

}  // namespace graft
