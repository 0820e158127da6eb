#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/element_type.h"

namespace graft {

class Dataset;

/// One named part of a sample.
struct Field {
  /// Stands for a dim that each batch chooses, such as the length that its sequences are padded to.
  static constexpr int64_t varying = -1;

  std::string name;
  ElementType type = ElementType::f32;  ///< f32 or i32.
  std::vector<int64_t> dims;            ///< Of one sample. Empty for a single number.
  /// Fields whose varying dims have one name are equally long in each batch, as tokens and their tags are.
  std::string varying_name = "length";

  bool operator==(const Field&) const = default;
};

/// Integers of one varying dim, such as tokens.
inline Field sequence_field(const std::string& name, const std::string& varying_name = "length") {
  return {.name = name, .type = ElementType::i32, .dims = {Field::varying}, .varying_name = varying_name};
}

/// One field of all the samples in a batch, in row-major order.
struct FieldValues {
  Field field;
  std::vector<int64_t> dims;  ///< The number of samples, then this batch's dims of one sample.
  std::vector<float> floats;  ///< Empty unless the type is f32.
  std::vector<int32_t> ints;  ///< Empty unless the type is i32.

  std::span<const std::byte> bytes() const;
};

/// Room for some samples of one data set. Reused, it allocates nothing once it has held its largest batch.
class Batch {
 public:
  /// The data set must outlive the batch.
  explicit Batch(const Dataset& data);

  /// Replaces the contents with these samples. `key` seeds augmentation. Throws if a sample does not exist,
  /// or if the data set leaves a field out.
  void load(std::span<const int64_t> samples, uint64_t key = 0, int64_t least_length = 0);

  int64_t size() const { return size_; }
  /// For `Dataset::fill`: 0, or the `length_of` a sample to pad the batch for, as if it were among them.
  int64_t least_length() const { return least_length_; }
  const std::vector<FieldValues>& fields() const { return fields_; }
  const FieldValues& operator[](std::string_view field) const { return fields_[index_of(field)]; }

  /// For `Dataset::fill`: the field's memory. The first call in a load makes it all zeros, and gives a size
  /// to each varying dim. Later calls return what has been written, so a wrapper can change it.
  std::span<float> floats(std::string_view field, std::initializer_list<int64_t> varying_dims = {});
  std::span<int32_t> ints(std::string_view field, std::initializer_list<int64_t> varying_dims = {});

 private:
  friend class Subset;

  size_t index_of(std::string_view field) const;
  FieldValues& prepare(std::string_view field, ElementType type, std::span<const int64_t> varying_dims);

  const Dataset* data_;
  int64_t size_ = 0;
  int64_t least_length_ = 0;
  std::vector<FieldValues> fields_;
  std::vector<std::vector<int64_t>> spare_sample_lists_;
};

}  // namespace graft
