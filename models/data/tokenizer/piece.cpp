#include "models/data/tokenizer/piece.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::tokenization {

void Rewriter::copy_up_to(size_t end) {
  if (end == done_) return;
  text_.append(source_.text.data() + done_, end - done_);
  if (source_.tags != nullptr) tags_.append(source_.tags + done_, end - done_);
}

void Rewriter::replace(TextRange range, std::string_view replacement) {
  copy_up_to(range.begin);
  text_ += replacement;
  if (source_.tags != nullptr)
    tags_.append(replacement.size(), source_.tags[std::min(range.begin, source_.text.size() - 1)]);
  done_ = range.end;
  has_changed_ = true;
  if (text_.size() > limit_)
    throw Error(text("its replacements grow a text past the limit of ", limit_, " bytes"));
}

Piece Rewriter::finish() {
  if (!has_changed_) return source_;
  copy_up_to(source_.text.size());
  return {.text = text_, .tags = source_.tags == nullptr ? nullptr : tags_.data(), .start = source_.start};
}

}  // namespace graft::tokenization
