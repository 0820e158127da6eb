#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/families/model.h"
#include "models/train/batch_shapes.h"
#include "models/train/inputs.h"

namespace graft {

/// Is given the rows of some more samples, one after the other. They are valid until it returns.
using UseRows = std::function<void(std::span<const float>)>;

struct ForwardOptions {
  std::optional<int64_t> batch;  ///< The most samples to compute at once.
  /// Sees all samples as they are loaded, in the data set's order.
  std::function<void(const Batch&)> on_load;
  /// Is told after each batch how many more samples are computed.
  std::function<void(int64_t)> on_computed;
};

/// A model's forward pass, compiled once, that makes a row of floats of each sample of a data set.
///
/// The texts of an encoder are taken some thousands at a time. Of these, each distinct one is computed once,
/// in a batch with others of its length.
class BatchedForward {
 public:
  /// Of images or other samples of one size. A larger batch takes more memory, and is no faster.
  static constexpr int64_t usual_batch = 8;

  /// `forward` builds the rows [n, width] from inputs with these fields.
  BatchedForward(const Model& model, const std::vector<Field>& fields,
                 const std::function<Tensor(const Inputs&)>& forward);

  /// The floats in a row.
  int64_t width() const { return rows_.size(1).number(); }

  /// Hands over all rows in the data set's order.
  void run(const Dataset& data, const UseRows& use, const ForwardOptions& options = {});

 private:
  /// Without padding.
  struct Text {
    std::vector<int32_t> ids;
    std::vector<int32_t> types;

    bool operator==(const Text&) const = default;
  };

  /// With a limit on memory, what fits in it.
  BatchLimits limits_for(const Dataset& data, const ForwardOptions& options);
  static std::vector<Text> read_texts(const Dataset& data, int64_t first, int64_t count,
                                      const ForwardOptions& options);
  std::vector<float> rows_of(const std::vector<Text>& texts, const BatchLimits& limits,
                             const ForwardOptions& options);
  std::span<const float> run_padded(std::span<const Text* const> texts, int64_t length);

  int64_t longest_text_;
  Inputs inputs_;
  Tensor rows_;
  Routine routine_;
};

}  // namespace graft
