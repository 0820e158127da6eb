#include "tests/interop/image_side.h"

#include <vector>

#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "graft.h"

namespace graft::test {
namespace {

// A tensor of the file, with its first axis as the batch.
Tensor batch_in(Safetensors& file, const std::string& name, const Graph& graph) {
  const std::vector<int64_t>& dims = file.find(name)->dims;
  const Shape shape{.batch = {dims[0]}, .output = Row(dims.begin() + 1, dims.end())};
  std::vector<float> values(shape.elements().number());
  file.read(name, std::as_writable_bytes(std::span(values)));
  return graph.constant(shape, values);
}

}  // namespace

void run_image_model(const std::string& model, const std::string& folder,
                     std::span<const std::string> frozen) {
  const TrainedModel trained(model, {.threads = 1});
  const Graph& graph = trained.model().graph();
  Safetensors inputs(folder + "/in.safetensors");
  const Tensor x = batch_in(inputs, "x", graph);

  const Tensor result = trained.model()(x, Mode::eval);
  Routine predict = graph.compile(result);
  predict.run();
  const Graph outputs;
  outputs.state("y", {.output = result.shape().axes()}).write(predict.read(result));
  save(outputs, folder + "/out.safetensors");
  if (inputs.find("g") == nullptr) return;

  const Tensor loss = sum(trained.model()(x, Mode::train) * batch_in(inputs, "g", graph));
  for (const std::string& glob : frozen) freeze(graph, glob);
  const Optimizer descent(loss, Sgd::Options{.lr = 1});
  graph.compile(grad_update(loss), descent.update()).run();
  save_merged(trained.model(), folder + "/stepped.safetensors");
}

}  // namespace graft::test
