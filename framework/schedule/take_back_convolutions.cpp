// oneDNN writes machine code, and Graft's own methods do not. So where the system forbids that, a convolution
// that no method suits becomes vector code again.
//
//   y =+ image * filter    (convolution, in groups)      =>      y =+ image * filter
//
// Needs: the final layouts, on which the method depends.

#include <optional>

#include "framework/cpu/convolution/choice.h"
#include "framework/ir/convolution.h"
#include "framework/ir/visit.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {

void take_back_convolutions(ir::Program& program, const Machine& machine) {
  if (machine.runs_generated_code) return;
  ir::map(program.code, [](ir::Assignment& assignment) {
    const std::optional<ir::Convolution> form = ir::as_convolution(assignment);
    const bool needs_onednn = form && cpu::convolution::choose_method(*form, assignment.engine) == nullptr;
    if (needs_onednn) assignment.engine = ir::Engine::vector;
  });
}

}  // namespace graft::scheduler
