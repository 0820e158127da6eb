#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

#include "framework/cpu/onednn/cache_share.h"
#include "framework/runtime/stage.h"

namespace graft::cpu {

const dnnl::engine& cpu_engine();

/// The caller provides the scratchpad: only that is safe on several threads. Products are in f32, whatever
/// oneDNN's default is in this process.
dnnl::primitive_attr attributes(const dnnl::post_ops& post_ops = {});

/// Of f32 elements.
dnnl::memory::desc strided(const dnnl::memory::dims& dims, const dnnl::memory::dims& strides);
/// Rounded up, so that what follows it in memory is aligned too.
int64_t aligned_bytes(const dnnl::memory::desc& desc);

/// A primitive that several threads can run at once, each on its own memory.
class Primitive {
 public:
  Primitive() = default;
  /// `arguments` are oneDNN's numbers for the pointers that `run` will get.
  Primitive(const dnnl::primitive_desc_base& descriptor, const std::vector<int>& arguments, size_t parts);
  /// Copies between two layouts. Its pointers are the source and the destination.
  static Primitive reorder(const dnnl::memory::desc& from, const dnnl::memory::desc& to, size_t parts,
                           const dnnl::post_ops& post_ops = {});

  explicit operator bool() const { return !calls_.empty(); }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  void run(const runtime::StageContext& context, std::initializer_list<void*> pointers) const;

 private:
  /// One thread's.
  struct Call {
    dnnl::stream stream;
    std::vector<dnnl::memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
  };
  std::unique_ptr<CacheShare> cache_share_;
  dnnl::primitive primitive_;
  std::vector<Call> calls_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace graft::cpu
