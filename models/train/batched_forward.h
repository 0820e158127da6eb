#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/families/model.h"
#include "models/train/inputs.h"

namespace graft {

/// Is given the rows of some more samples, one after the other. They are valid until it returns.
using UseRows = std::function<void(std::span<const float>)>;

/// A model's forward pass, compiled once, that makes a row of floats of each sample of a data set.
///
/// The texts of an encoder are taken some thousands at a time. Of these, each distinct one is computed once,
/// in a batch with others of its length.
class BatchedForward {
 public:
  /// `forward` builds the rows [n, width] from inputs with these fields.
  BatchedForward(const Model& model, const std::vector<Field>& fields,
                 const std::function<Tensor(const Inputs&)>& forward);

  /// The floats in a row.
  int64_t width() const { return width_; }

  /// Hands over all rows in the data set's order. `batch` is the most samples to compute at once.
  void run(const Dataset& data, const UseRows& use, std::optional<int64_t> batch = {});

 private:
  /// Without padding.
  struct Text {
    std::vector<int32_t> ids;
    std::vector<int32_t> types;

    bool operator==(const Text&) const = default;
  };

  static std::vector<Text> read_texts(const Dataset& data, int64_t first, int64_t count);
  std::vector<float> rows_of(const std::vector<Text>& texts, int64_t most_in_a_batch);
  std::span<const float> run_padded(std::span<const Text* const> texts, int64_t length);

  int64_t longest_text_;
  Inputs inputs_;
  Tensor rows_;
  int64_t width_;
  Routine routine_;
};

}  // namespace graft
