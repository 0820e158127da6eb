#include <algorithm>

#include "framework/compile/passes.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

class Flatten : public Transform<Flatten> {
 public:
  Nothing sequence(Code& code, const Nothing& down, Nothing& acc) {
    Code flat;
    splice(code, flat);
    code = std::move(flat);
    return over(code, down, acc);
  }
  static Nothing expression(Expr& /*expr*/, const Nothing& /*down*/, Nothing& /*acc*/) { return {}; }

 private:
  static void splice(Code& code, Code& flat) {
    for (Statement& statement : code) {
      if (const auto* lazy = statement.as<Lazy>()) statement = Block{.body = lazy->force()};
      if (auto* block = statement.as<Block>()) {
        splice(block->body, flat);
      } else {
        flat.push_back(std::move(statement));
      }
    }
  }
};

}  // namespace

void flatten(Program& program) { Flatten().run(program.code); }

}  // namespace graft::compile
