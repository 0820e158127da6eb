#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "framework/base/element_type.h"

namespace graft {

struct TensorInfo {
  std::string name;
  ElementType type = ElementType::f32;
  std::vector<int64_t> dims;
  /// A load that does not ask for such a tensor does not count it as extra.
  bool is_training_state = false;

  bool operator==(const TensorInfo&) const = default;
};

/// A tensor to save from the caller's memory, in row-major order.
struct TensorToSave {
  TensorInfo info;
  std::span<const std::byte> bytes;
};

/// A tensor to load into the caller's memory, in row-major order.
struct TensorToLoad {
  TensorInfo info;
  std::span<std::byte> bytes;
};

/// Which differences a load accepts. A new head on a trained trunk needs all three.
struct LoadOptions {
  bool allow_missing = false;    ///< Tensors that the file lacks keep their values.
  bool allow_extra = false;      ///< The file may hold tensors that were not asked for.
  bool allow_misshapen = false;  ///< Tensors stored with another shape or type keep their values.
};

/// The names of the tensors that a load left out.
struct LoadReport {
  std::vector<std::string> missing;
  std::vector<std::string> extra;
  std::vector<std::string> misshapen;

  /// Of a tensor that was asked for.
  bool left_out(const std::string& tensor) const;
};

/// A file of named tensors. It was checked when it was opened, so it loads whole or not at all.
class TensorFile {
 public:
  virtual ~TensorFile() = default;

  const std::string& name() const { return name_; }
  const std::vector<TensorInfo>& tensors() const { return tensors_; }

  /// Null if the file has no such tensor.
  const TensorInfo* find(const std::string& tensor) const;

  /// What a load takes for a model's tensor: the one of that name, or else of PyTorch's name for it.
  const TensorInfo* find_for(const std::string& tensor) const;

  /// Copies one tensor. Throws unless it exists and `bytes` has its size.
  void read(const std::string& tensor, std::span<std::byte> bytes);

  /// Which of these tensors a load would leave out. Any difference that `options` does not allow throws an
  /// error that lists them all.
  LoadReport compare(std::span<const TensorInfo> targets, const LoadOptions& options = {}) const;

  /// Fills the targets by name. It throws as `compare` does, before a byte is written.
  LoadReport load(std::span<const TensorToLoad> targets, const LoadOptions& options = {});

 protected:
  explicit TensorFile(std::string name) : name_(std::move(name)) {}

  /// Returns the tensor's size in bytes. Throws if its name is taken or its shape impossible.
  int64_t add(TensorInfo info);

  /// The tensor's place in `tensors()`. Throws unless it exists.
  size_t index_of(const std::string& tensor) const;

 private:
  /// How the file holds a tensor. A format may list it with a wider type.
  virtual ElementType stored_type(size_t index) const { return tensors_[index].type; }

  /// Reads a tensor as its listed or its stored type.
  virtual void read_tensor(size_t index, ElementType type, std::span<std::byte> bytes) = 0;

  bool fits(const TensorInfo& listed, const TensorInfo& target) const;

  std::string name_;
  std::vector<TensorInfo> tensors_;
  std::map<std::string, size_t> index_of_;
};

/// Throws unless the names differ and each tensor has the bytes that its shape needs.
void check_savable(std::span<const TensorToSave> tensors);

/// "f32 [256, 784]"
std::string shape_text(const TensorInfo& info);

}  // namespace graft
