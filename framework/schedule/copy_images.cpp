// Gives a convolution a channels-last copy of an image that lies otherwise, such as one that the user reads.
// The copy is a statement of its own, so the threads can share it out in another way than the convolution.
//
//   y[s, k, h, w] =+ x[s, c, h + i, w + j] * f[k, c, i, j]
//
//   =>      x.copy[s, h, w, c] = x[s, c, h, w]
//           y.copy[s, h, w, k] =+ x.copy[s, h + i, w + j, c] * f[k, c, i, j]
//           y[s, k, h, w] = y.copy[s, h, w, k]
//
// oneDNN makes its own copies.

#include "framework/schedule/copy_images.h"

#include <optional>
#include <utility>
#include <vector>

#include "framework/cpu/convolution/choice.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/transform.h"

namespace graft::scheduler {
namespace {

// For a convolution along two axes: where the iterators put a pixel of the image or of the features.
std::vector<ir::Index> channels_last_indices(const ir::Convolution& form, bool is_image) {
  using ir::Convolution;
  using ir::Index;
  constexpr size_t axes = 2;
  std::vector<Index> indices{Index::iterator(Convolution::sample)};
  for (size_t axis = 0; axis < axes; ++axis) {
    const Index output = Index::iterator(Convolution::first_position + axis);
    const Index tap = Index::iterator(Convolution::first_position + axes + axis);
    Index window{.offset = -form.padding_before[axis]};
    window.add(output, form.strides[axis]).add(tap, form.dilations[axis]);
    indices.push_back(is_image ? window : output);
  }
  indices.push_back(Index::iterator(is_image ? Convolution::input_channel : Convolution::output_channel));
  return indices;
}

ir::Access& access_of(ir::Assignment& convolution, bool is_image) {
  const ir::Engine writer = is_image ? ir::Engine::convolution_to_image : ir::Engine::convolution;
  if (convolution.engine == writer) return convolution.target;
  const bool is_right = is_image && convolution.engine == ir::Engine::convolution_to_filter;
  return is_right ? convolution.value.right().access : convolution.value.left().access;
}

// Points the convolution at a new node. The statement that fills that node goes before it, and one that
// reads it back goes after.
void go_through_copy(ir::Assignment& convolution, bool is_image, ir::Nodes& nodes, ir::Code& before,
                     ir::Code& after) {
  const ir::Convolution form = ir::as_convolution(convolution).value();
  const ir::Convolution::View& view = is_image ? form.image : form.features;
  const auto channels_last = [](const ir::Extents& e) { return ir::Extents{e[0], e[2], e[3], e[1]}; };
  const ir::Extents dims = channels_last(view.dims);
  const ir::Extents strides = channels_last(view.strides);
  ir::Index place{.offset = view.offset};
  for (size_t i = 0; i < dims.size(); ++i) place.add(ir::Index::iterator(i), strides[i]);
  const ir::Access original = ir::access(view.node, {nodes[view.node].elements()}, {place});

  const ir::NodeId node = ir::add_temporary(nodes, view.node, ".copy", dims);
  const ir::Access copy = ir::whole(node, dims);
  ir::Access& access = access_of(convolution, is_image);
  access = ir::access(node, dims, channels_last_indices(form, is_image));
  const bool is_written = &access == &convolution.target;
  ir::Assignment statement{.space = dims,
                           .target = is_written ? original : copy,
                           .value = ir::load(is_written ? copy : original),
                           .where = convolution.where};
  (is_written ? after : before).emplace_back(std::move(statement));
}

}  // namespace

void copy_images(ir::Program& program) {
  using namespace cpu::convolution;
  ir::rewrite_assignments(program.code, [&](ir::Assignment assignment, ir::Code& out) {
    const std::optional<ir::Convolution> form = ir::as_convolution(assignment);
    ir::Code after;
    if (form && choose_method(*form, assignment.engine) != nullptr) {
      if (!takes_image(*form, assignment.engine))
        go_through_copy(assignment, /*is_image=*/true, program.nodes, out, after);
      if (!takes_features(*form)) go_through_copy(assignment, /*is_image=*/false, program.nodes, out, after);
    }
    out.emplace_back(std::move(assignment));
    for (ir::Statement& statement : after) out.push_back(std::move(statement));
  });
}

}  // namespace graft::scheduler
