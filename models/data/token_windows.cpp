#include "models/data/token_windows.h"

#include <algorithm>

#include "framework/base/random.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

class TokenWindows final : public Dataset {
 public:
  TokenWindows(Array tokens, const WindowOptions& options)
      : tokens_(std::move(tokens)),
        context_(options.context),
        random_(options.random),
        begin_(options.begin) {
    const int64_t end = options.end.value_or(tokens_.count());
    if (context_ < 1) throw Error(text("the context must be at least 1 token, not ", context_));
    if (tokens_.dims().size() != 1) {
      throw file_error(tokens_.name(), "token ids must have one axis, not the shape ",
                       dims_text(tokens_.dims()));
    }
    if (begin_ < 0 || end > tokens_.count() || end <= begin_ || end - begin_ < 2) {
      throw file_error(tokens_.name(), "tokens ", begin_, " to ", end, " of ", tokens_.count(),
                       " do not make a window, which needs at least two");
    }
    targets_ = end - begin_ - 1;
  }

  int64_t size() const override { return (targets_ - 1) / context_ + 1; }

  std::vector<Field> fields() const override {
    return {{.name = "x", .type = ElementType::i32, .dims = {context_}},
            {.name = "y", .type = ElementType::i32, .dims = {context_}}};
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    const std::span<int32_t> x = batch.ints("x");
    const std::span<int32_t> y = batch.ints("y");
    std::ranges::fill(y, padding_target);
    for (size_t row = 0; row < samples.size(); ++row) {
      const int64_t start = start_of(samples[row], key);
      const int64_t length = std::min(context_, targets_ - start);
      tokens_.read(begin_ + start, x.subspan(row * context_, length));
      tokens_.read(begin_ + start + 1, y.subspan(row * context_, length));
    }
  }

 private:
  int64_t start_of(int64_t window, uint64_t key) const {
    if (!random_ || targets_ <= context_) return window * context_;
    const int64_t starts = targets_ - context_ + 1;
    return static_cast<int64_t>(random_bits(key, window) % starts);
  }

  Array tokens_;
  int64_t context_;
  bool random_;
  int64_t begin_;
  int64_t targets_ = 0;  ///< The tokens to predict: all but the first.
};

}  // namespace

SharedDataset token_windows(Array tokens, const WindowOptions& options) {
  return std::make_shared<TokenWindows>(std::move(tokens), options);
}

}  // namespace graft
