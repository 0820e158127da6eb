#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framework/base/element_type.h"
#include "framework/io/array.h"

namespace graft {

struct TensorInfo {
  std::string name;
  ElementType type = ElementType::f32;
  std::vector<int64_t> dims;
  /// A load that does not ask for such a tensor does not count it as extra.
  bool is_training_state = false;
  /// A file lists floats as f32 and integers as i32, or as i64 if they may not fit. This is how it holds
  /// them, if not so. Writers ignore it.
  std::optional<ElementType> stored_as;

  ElementType stored_type() const { return stored_as.value_or(type); }
  bool operator==(const TensorInfo&) const = default;
};

/// A tensor to save from the caller's memory, in row-major order.
struct TensorToSave {
  TensorInfo info;
  std::span<const std::byte> bytes;
  /// For f32 whose `bytes` are bf16 or f16. A checkpoint holds them so, and a safetensors file as f32.
  std::optional<ElementType> held_as;

  ElementType held_type() const { return held_as.value_or(info.type); }
  /// Borrows the bytes.
  Array array() const;
};

/// A tensor to load into the caller's memory, in row-major order, as its listed or its stored type.
/// Any integers also load as i64.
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

  /// Copies one tensor, as its listed type. Throws unless it exists and `bytes` has its size.
  void read(const std::string& tensor, std::span<std::byte> bytes);

  /// Which of these tensors a load would leave out. Any difference that `options` does not allow throws an
  /// error that lists them all.
  LoadReport compare(std::span<const TensorInfo> targets, const LoadOptions& options = {}) const;

  /// Fills the targets by name. It throws as `compare` does, before a byte is written.
  LoadReport load(std::span<const TensorToLoad> targets, const LoadOptions& options = {}, int threads = 1);

 protected:
  explicit TensorFile(std::string name) : name_(std::move(name)) {}

  /// Lists a tensor that is stored as `info.stored_type()`, and returns its size in bytes. Throws if its name
  /// is taken or its shape impossible.
  int64_t add(TensorInfo info, bool needs_i64);

  /// The tensor's place in `tensors()`. Throws unless it exists.
  size_t index_of(const std::string& tensor) const;

 private:
  /// The targets have the file's own names, and fit.
  virtual void read_tensors(std::span<const TensorToLoad> targets, int threads) = 0;

  std::string name_;
  std::vector<TensorInfo> tensors_;
  std::map<std::string, size_t> index_of_;
};

/// Throws unless the names differ and each tensor has the bytes that its shape needs.
void check_savable(std::span<const TensorToSave> tensors);

/// The targets' memory.
std::vector<std::span<std::byte>> regions_of(std::span<const TensorToLoad> targets);

/// "f32 [256, 784]"
std::string shape_text(const TensorInfo& info);

}  // namespace graft
