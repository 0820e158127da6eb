// Forces lazy code and dissolves blocks, so that only loops, conditions and functions nest.
//
//   block { a = x;  lazy { b = a } };  c = b      =>      a = x;  b = a;  c = b
//
// Needs: nothing. All later passes need flat code.

#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

// Acc is the flat sequence that statements go to.
class Flatten : public Transform<Flatten, Nothing, Code> {
 public:
  Nothing sequence(Code& code, const Nothing& down, Code& /*outer*/) {
    Code flat;
    over(code, down, flat);
    code = std::move(flat);
    return {};
  }

  Nothing statement(Statement& statement, const Nothing& down, Code& flat) {
    if (const auto* lazy = statement.as<Lazy>()) statement = Block{.body = lazy->force()};
    // Skipping over the block's sequence sends its statements to the sequence around it.
    if (auto* block = statement.as<Block>()) return over(block->body, down, flat);
    if (statement.as<Assignment>() == nullptr) over(statement, down, flat);
    flat.push_back(std::move(statement));
    return {};
  }
};

}  // namespace

void flatten(Program& program) { Flatten().run(program.code); }

}  // namespace graft::compile
