#include "framework/cpu/attention/strip_memory.h"

#include <algorithm>

namespace graft::cpu::attention {

StripMemory::StripMemory(const StripCode& code, const int64_t* point, const runtime::StageContext& context)
    : code_(code),
      outer_(context),
      views_(code.views.all()),
      table_(scratch<runtime::Memory>(code.offsets.table)),
      of_views_(table_ + code.views.first_view_node()) {
  const StripViews& views = code.views;
  const auto point_node = static_cast<size_t>(views.point_node());
  std::copy_n(context.memory, point_node, table_);

  auto* const coordinates = scratch<int32_t>(code.offsets.point);
  std::copy_n(point, views.nodes()[views.point_node()].dims.front(), coordinates);
  table_[point_node] = {.data = coordinates};

  auto* const starts = scratch<float>(code.offsets.starts);
  for (size_t i = 0; i < views.starts().size(); ++i)
    starts[i] = static_cast<float>(runtime::evaluate(views.starts()[i], point, context));
  table_[static_cast<size_t>(views.starts_node())] = {.data = starts};

  for (size_t i = 0; i < views_.size(); ++i) {
    const bool is_operand = views_[i].home == View::Home::operand;
    of_views_[i] = {.data = is_operand ? locate(i, point) : scratch<std::byte>(views_[i].offset)};
  }
}

runtime::StageContext StripMemory::context_of_loops() const {
  return {.memory = table_, .part = outer_.part, .scratch = scratch<std::byte>(code_.offsets.passing)};
}

void StripMemory::start_chunk(int64_t key) {
  for (size_t i = 0; i < views_.size(); ++i) {
    if (views_[i].home == View::Home::chunk) of_views_[i].first = key * views_[i].key_stride;
  }
}

Factor StripMemory::matrix(size_t view, int64_t first_key) const {
  const View& form = views_[view];
  return {.data = at_key(view, first_key),
          .row_stride = form.query_stride + form.key_stride,
          .column_stride = form.width_stride};
}

std::byte* StripMemory::locate(size_t view, const int64_t* point) const {
  const View& form = views_[view];
  const int64_t* coordinate = point;
  int64_t address = form.address.offset;
  for (const int64_t scale : form.address.scales) address += scale * *coordinate++;
  if (form.has_lookups) address += runtime::looked_up_offset(form.access, point, outer_);
  return outer_[form.access.node].bytes_at(address, form.element_bytes);
}

}  // namespace graft::cpu::attention
