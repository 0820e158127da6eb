#include "framework/compile/passes.h"
#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

class Lifting : public SmallProgram {
 protected:
  NodeId function(const std::string& name) { return node(name, Storage::function); }
  NodeId parameter(const std::string& name) { return node(name, Storage::argument); }
  static Assignment touch(NodeId id) { return assign(id, constant(0)); }

  void lift() {
    compile::lift_lambdas(program);
    compile::check_lifted(program);
  }
};

TEST_F(Lifting, ClosesNestedAndMutuallyRecursiveFunctions) {
  const NodeId f = function("f"), g = function("g"), h = function("h"), i = function("i"), j = function("j");
  const NodeId u = parameter("u"), v = parameter("v"), w = parameter("w"), y = parameter("y"),
               z = parameter("z");
  const Function local_j{.name = j, .body = {Call{h, {{z}}}, touch(w)}};
  const Function local_i{.name = i, .parameters = {z}, .body = {local_j, Call{j}}};
  const Function local_h{.name = h, .parameters = {y}, .body = {Call{g}, Call{i, {{y}}}}};
  const Function local_g{.name = g, .body = {touch(v)}};
  program.code = {
      Function{.name = f, .parameters = {u, v, w}, .body = {local_i, local_h, local_g, Call{h, {{u}}}}}};
  lift();
  EXPECT_EQ(printed(), R"(function g(v):
  v[i] = 0    for i < 2
function h(y, v, w):
  g(v)
  i(y, v, w)
function i(z, v, w):
  j(v, w, z)
function j(v, w, z):
  h(z, v, w)
  w[i] = 0    for i < 2
function f(u, v, w):
  h(u, v, w)
)");
}

TEST_F(Lifting, NamesAnonymousFunctionsAndPassesFunctionsAsPartialApplications) {
  const NodeId outer = function("outer"), apply = function("apply"), anonymous = function("");
  const NodeId callback = function("callback"), x = parameter("x");
  program.code = {
      Function{.name = apply, .parameters = {callback}, .body = {Call{callback}}},
      Function{.name = outer,
               .parameters = {x},
               .body = {Function{.name = anonymous, .body = {touch(x)}}, Call{apply, {{anonymous}}}}}};
  lift();
  EXPECT_EQ(printed(), R"(function apply(callback):
  callback()
function outer.1(x):
  x[i] = 0    for i < 2
function outer(x):
  apply(outer.1(..., x))
)");
}

TEST_F(Lifting, TheCheckerRejectsWhatIsNotClosed) {
  const NodeId f = function("f"), g = function("g"), x = node("x");
  const auto fault = [&](Code code) { return complaint(compile::check_lifted, std::move(code)); };
  const Function closed{.name = f, .parameters = {x}, .body = {touch(x)}, .extra_parameters = 1};
  EXPECT_EQ(fault({closed, Call{f, {{x}}}}), "");
  EXPECT_EQ(fault({closed, Call{f}}), "after lifting, f gets the wrong number of arguments");
  EXPECT_EQ(fault({Block{.body = {closed}}}), "after lifting, f is still nested");
  EXPECT_EQ(fault({Function{.name = f, .body = {touch(x)}}}), "after lifting, f still captures x");
  EXPECT_EQ(fault({Function{.name = f, .parameters = {x}, .extra_parameters = 1}}),
            "after lifting, f does not use its extra parameter x");
  EXPECT_EQ(fault({Function{.name = g},
                   Function{.name = f, .parameters = {g}, .body = {Call{g}}, .extra_parameters = 1}}),
            "after lifting, f takes the top-level function g");
}

}  // namespace
}  // namespace graft::ir
