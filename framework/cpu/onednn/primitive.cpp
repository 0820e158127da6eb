#include "framework/cpu/onednn/primitive.h"

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::primitive_attr attributes(const dnnl::post_ops& post_ops) {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  result.set_fpmath_mode(dnnl::fpmath_mode::strict);
  result.set_post_ops(post_ops);
  return result;
}

dnnl::memory::desc strided(const dnnl::memory::dims& dims, const dnnl::memory::dims& strides) {
  return {dims, dnnl::memory::data_type::f32, strides};
}

int64_t aligned_bytes(const dnnl::memory::desc& desc) {
  return round_up(static_cast<int64_t>(desc.get_size()), runtime::alignment);
}

Primitive::Primitive(const dnnl::primitive_desc_base& descriptor, const std::vector<int>& arguments,
                     size_t parts)
    : cache_share_(std::make_unique<CacheShare>()),
      primitive_(descriptor.get()),
      calls_(parts),
      scratch_bytes_(aligned_bytes(descriptor.scratchpad_desc())) {
  std::vector<int> all = arguments;
  if (scratch_bytes_ > 0) all.push_back(DNNL_ARG_SCRATCHPAD);
  for (Call& call : calls_) {
    call.stream = dnnl::stream(cpu_engine());
    for (const int argument : all) {
      const dnnl::memory::desc desc = descriptor.query_md(dnnl::query::exec_arg_md, argument);
      call.memories.emplace_back(desc, cpu_engine(), /*handle=*/nullptr);
      call.arguments.push_back({.arg = argument, .memory = call.memories.back().get()});
    }
  }
}

Primitive Primitive::reorder(const dnnl::memory::desc& from, const dnnl::memory::desc& to, size_t parts,
                             const dnnl::post_ops& post_ops) {
  const dnnl::reorder::primitive_desc descriptor(cpu_engine(), from, cpu_engine(), to, attributes(post_ops));
  return {descriptor, {DNNL_ARG_FROM, DNNL_ARG_TO}, parts};
}

void Primitive::run(const runtime::StageContext& context, std::initializer_list<void*> pointers) const {
  const Call& call = calls_[context.part];
  auto memory = call.memories.begin();
  for (void* pointer : pointers) (memory++)->set_data_handle(pointer);
  if (scratch_bytes_ > 0) memory->set_data_handle(context.scratch);
  const auto count = static_cast<int>(call.arguments.size());
  const dnnl_status_t status =
      dnnl_primitive_execute(primitive_.get(), call.stream.get(), count, call.arguments.data());
  dnnl::error::wrap_c_api(status, "oneDNN could not run a primitive");
}

}  // namespace graft::cpu
