// Registers a family of its own, a residual MLP, and so gets training, resuming, loading and export for it.
#include <cstdio>
#include <filesystem>
#include <vector>

#include <graft/graft.h>

using namespace graft;

namespace {

class ResidualMlp final : public Model {
 public:
  ResidualMlp(const Scope& scope, const ModelSettings& settings)
      : Model(scope.graph(), settings),
        stem_(scope / "stem", settings.width),
        head_(scope / "head", settings.outputs) {
    const int64_t blocks = settings.own.at("blocks").integer();
    for (int64_t i = 0; i < blocks; ++i) blocks_.emplace_back(scope / "blocks" / i, settings.width);
  }

  // With these, exported weights can take in the scaling of .npy data.
  const Linear* input_layer() const override { return &stem_; }
  const Linear* output_layer() const override { return &head_; }

 private:
  Tensor forward(const Tensor& x, Mode mode) const override {
    Tensor h = stem_(flatten(x));
    for (const Linear& block : blocks_) h = h + dropout(relu(block(h)), settings().dropout, mode);
    return head_(h);
  }

  Linear stem_;
  Linear head_;
  std::vector<Linear> blocks_;
};

void check_settings(const ModelSettings& settings, const OptionChecks& checks) {
  checks.at_least("blocks", settings.own.at("blocks").integer(), 1);
}

TrainingDefaults training_defaults(const TrainingCase& /*job*/) { return {.least_steps = 1500, .lr = 1e-2}; }

}  // namespace

int main() {
  register_family({
      .name = "residual-mlp",
      .defaults = {.width = 32, .own = {{"blocks", 2}}},
      .check = check_settings,
      .build = construct<ResidualMlp>,
      .training = training_defaults,
  });

  // Stops after the first step, and lets a second job resume.
  const JobOptions options{.data = {.source = "spirals"},
                           .model = {.kind = "residual-mlp", .own = {{"blocks", 3}}}};
  Job(options).fit({.out = "run", .existing = ExistingRun::overwrite, .should_stop = [] { return true; }});
  const FitResult result = Job(options).fit({.out = "run", .existing = ExistingRun::resume});

  // The checkpoint has the family's name and all its settings.
  const TrainedModel trained("run/best.ckpt");
  const int64_t blocks = trained.model().settings().own.at("blocks").integer();
  const Data data = trained.open({.source = "spirals"}, Purpose::evaluate);
  const double accuracy = trained.evaluate(*data.all).scores.at("accuracy");
  std::printf("%ld blocks, %ld steps: accuracy %.3f\n", blocks, result.steps, accuracy);

  export_weights(trained, "model.safetensors");
  export_onnx(trained, "model.onnx");
  const bool is_exported =
      std::filesystem::exists("model.safetensors") && std::filesystem::exists("model.onnx");
  return blocks == 3 && accuracy > 0.95 && is_exported ? 0 : 1;
}
