// Prints one small training step as it goes through the compiler. docs/architecture.md explains the output.
#include <cstdio>

#include <graft/graft.h>

int main() {
  using namespace graft;
  const Graph g({.seed = 1, .threads = 1});
  const Tensor x = g.input("x", {.batch = {32}, .output = {64}});
  const Tensor w = g.param("w", {.input = {64}, .output = {16}});
  const Tensor b = g.param("b", {.output = {16}});
  const Tensor h = relu(matmul(w, x) + b).named("h");
  const Tensor loss = sum(h).named("loss");
  const Code update = g.code("update", [&] { w.value() -= 0.1 * w.grad(); });
  Routine step = g.compile(grad_update(loss), update);

  for (const char* pass : {"gather", "simplify", "copies", "matmuls", "embed", "lift"})
    std::printf("# %s\n%s\n", pass, step.code(pass).c_str());
  std::printf("# plan\n%s\n", to_string(step.plan()).c_str());
}
