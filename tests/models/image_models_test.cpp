// The families resnet and vit. ./run interop checks their outputs and gradients against timm and
// transformers.

#include <string>
#include <vector>

#include "framework/io/safetensors.h"
#include "graft.h"
#include "models/data/images/image_config.h"
#include "models/families/peft_folder.h"
#include "models/layers/position_grid.h"
#include "tests/support/files.h"
#include "tests/support/small_folders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

ModelSettings small_resnet(OwnSettings own = {}) {
  own.emplace("blocks", "1,1,1,1");
  if (!own.contains("variant")) own.emplace("stem", "deep");
  return {
      .kind = "resnet", .input = {3, 20, 20}, .outputs = 3, .hidden = {8, 8, 12, 8}, .width = 8, .own = own};
}

ModelSettings small_vit(OwnSettings own = {}) {
  own.emplace("patch", 4);
  return {.kind = "vit", .input = {3, 12, 12}, .outputs = 3, .layers = 2, .heads = 2, .width = 8, .own = own};
}

std::vector<ModelSettings> small_image_models() {
  return {small_resnet(),
          small_resnet({{"bottleneck", true}, {"groups", 2}, {"stem", "tiered"}, {"pooled_shortcut", true}}),
          small_resnet({{"variant", "transformers"}, {"bottleneck", true}, {"stride_in_first_conv", true}}),
          small_vit({{"activation", "gelu_tanh"}, {"qkv_bias", false}, {"attention_dropout", 0.25}}),
          small_vit({{"variant", "dinov2"}, {"activation", "swiglu"}, {"norm_epsilon", 0.01}}),
          small_vit({{"variant", "timm"}, {"layer_scale", 0.5}, {"mlp_width", 11}})};
}

Tensor two_images(const Model& model, int64_t height = 12, int64_t width = 12) {
  return model.graph().constant({.batch = {2}, .output = {3, height, width}},
                                scattered(6 * height * width, 1));
}

std::vector<float> result_for_images(const Model& model) {
  return evaluate(model(two_images(model), Mode::eval));
}

int64_t weights_of(const ModelSettings& settings) {
  const auto model = make_model(Graph().scope(), settings);
  int64_t count = 0;
  for (const Tensor& parameter : model->graph().parameters()) count += parameter.shape().elements().number();
  return count;
}

// The numbers are those of timm's resnet18, resnet50 and vit_small_patch16_224.
TEST(ImageModels, HaveThePublishedSizes) {
  ModelSettings settings{.kind = "resnet", .input = {3, 224, 224}, .outputs = 1000};
  EXPECT_EQ(weights_of(settings), 11'689'512);
  settings.own = {{"bottleneck", true}, {"blocks", "3,4,6,3"}};
  EXPECT_EQ(weights_of(settings), 25'557'032);
  EXPECT_EQ(weights_of({.kind = "vit", .input = {3, 224, 224}, .outputs = 1000}), 22'050'664);
}

TEST(ImageModels, ComeBackFromTheirFolders) {
  for (ModelSettings settings : small_image_models()) {
    for (const int64_t outputs : {0, 2}) {
      settings.outputs = outputs;
      const ScratchFolder folder;
      const auto written = write_model_folder(folder.path(), settings);
      ModelSettings read = ModelSettings::from_map(open_model_file(folder.path()).metadata.model);
      if (settings.kind == "resnet") read.input = settings.input;  // transformers' config does not say.
      EXPECT_EQ(read.to_map(), written->settings().to_map());
    }
  }
}

TEST(ImageModels, FusedCodeEqualsTheInterpreter) {
  for (const ModelSettings& settings : small_image_models()) {
    const auto step_on = [&](Backend backend) {
      const Graph g({.seed = 1, .backend = backend});
      const auto model = random_model(settings, g);
      // With so few values, the statistics of a batch would magnify every rounding error.
      const Tensor result = (*model)(two_images(*model, 13, 9), Mode::eval);
      g.compile(grad_update(mean(tanh(0.1 * result)))).run();
      return g.parameters().front().read_grad();
    };
    EXPECT_THAT(step_on(Backend::fused), all_near(step_on(Backend::interpreter), 1e-4F)) << settings.kind;
  }
}

TEST(ImageModels, WithoutAHeadGiveTheFeatures) {
  for (ModelSettings settings : {small_resnet(), small_vit(), small_vit({{"variant", "dinov2"}})}) {
    settings.layers = settings.kind == "vit" ? 1 : 0;
    const auto classifier = random_model(settings);
    const Tensor features = classifier->features(two_images(*classifier), Mode::eval);
    settings.outputs = 0;
    // DINOv2's classifier also reads the mean patch, for which its last layer computes every token.
    const std::vector<float> wanted = evaluate(slice(features, 1, {.stop = 8}));
    EXPECT_THAT(result_for_images(*random_model(settings)), all_near(wanted, 1e-4F));
  }
}

TEST(ImageModels, AFolderOfTimmLoadsWithItsCounters) {
  const ScratchFolder folder;
  const auto model = write_model_folder(folder.path(), small_resnet());
  const int64_t steps = 7;
  std::vector<TensorToSave> stored{
      {{.name = "bn1.num_batches_tracked", .type = ElementType::i64}, std::as_bytes(std::span(&steps, 1))}};
  for (const Tensor& tensor : model_tensors(model->graph())) {
    stored.push_back({{tensor.name(), tensor.type(), tensor.dims()}, tensor.bytes()});
  }
  write_safetensors(folder / "model.safetensors", stored);
  EXPECT_EQ(result_for_images(TrainedModel(folder.path()).model()), result_for_images(*model));
}

TEST(ImageModels, FoldersOfGreyOrOblongImagesOpen) {
  for (const std::vector<int64_t>& input : {std::vector<int64_t>{1, 12, 12}, {3, 12, 20}}) {
    const ScratchFolder folder;
    ModelSettings settings = small_resnet();
    settings.input = input;
    write_model_folder(folder.path(), settings);
    EXPECT_EQ(TrainedModel(folder.path()).preprocessing().input_dims, input);
  }
}

TEST(ImageModels, AnExportHasPositionsForTheImagesThatItWasTunedOn) {
  for (const char* variant : {"vit", "timm", "dinov2"}) {
    const ScratchFolder folder;
    const auto model = random_model(small_vit({{"variant", variant}, {"grid_rows", 5}, {"grid_columns", 5}}));
    const Preprocessing data{.input_dims = {3, 12, 12}, .outputs = 3, .class_names = {"cat", "dog", "eel"}};
    save(model->graph(), folder / "tuned.ckpt", {.model = model->settings().to_map(), .preprocessing = data});
    export_folder(TrainedModel(folder / "tuned.ckpt"), folder / "exported");

    const TrainedModel exported(folder / "exported");
    EXPECT_THAT(result_for_images(exported.model()), all_near(result_for_images(*model), 1e-4F)) << variant;
    EXPECT_THAT(exported.preprocessing().files.at("config.json"), testing::HasSubstr("eel")) << variant;
  }
}

TEST(ImageModels, AnExportOfANewModelSaysHowItsPhotosArePrepared) {
  for (const char* variant : {"vit", "timm"}) {
    const ScratchFolder folder;
    const auto model = random_model(small_vit({{"variant", variant}}));
    Preprocessing data{.input_dims = {3, 12, 12}, .outputs = 3};
    data.images = usual_image_steps(12);
    save(model->graph(), folder / "new.ckpt", {.model = model->settings().to_map(), .preprocessing = data});
    export_folder(TrainedModel(folder / "new.ckpt"), folder / "exported");

    ImageSteps read = TrainedModel(folder / "exported").preprocessing().images.value();
    read.centres_on_even_pixel = false;  // No key of timm chooses this.
    EXPECT_EQ(read, data.images) << variant;
  }
}

TEST(ImageModels, AdaptersHaveTheNamesOfModulesInTransformers) {
  const ScratchFolder folder;
  ModelSettings settings = small_vit();
  write_model_folder(folder / "base", settings);
  settings.lora_rank = 2;
  save_adapter(*random_model(settings), folder / "adapter");

  const Safetensors saved(folder / "adapter/adapter_model.safetensors");
  EXPECT_NE(saved.find("base_model.model.vit.layers.1.attention.o_proj.lora_A.weight"), nullptr);
  const ModelFile read = with_adapter(open_model_file(folder / "base"), folder / "adapter");
  EXPECT_NE(read.tensors->find("vit.encoder.layer.1.attention.output.dense.lora_a"), nullptr);

  settings.own.merge(OwnSettings{{"variant", "dinov2"}, {"activation", "swiglu"}});
  EXPECT_REFUSED(save_adapter(*random_model(settings), folder / "split"), "transformers has no layer like");
}

TEST(ImageModels, KeysThatWouldChangeTheResultAreRefused) {
  const ScratchFolder folder;
  const auto open = [&](const std::string& members) {
    folder.write("config.json", '{' + members + '}');
    return open_model_file(folder.path());
  };
  EXPECT_REFUSED(open(R"("architecture": "convnext_tiny")"), "architecture is 'convnext_tiny'");
  EXPECT_REFUSED(open(R"("architecture": "resnet18", "model_args": {"output_stride": 8})"), "output_stride");
  EXPECT_REFUSED(open(R"("architecture": "vit_base_patch16_224", "global_pool": "avg")"), "global_pool");
  EXPECT_REFUSED(open(R"("model_type": "resnet", "hidden_act": "gelu")"), "hidden_act");
  EXPECT_REFUSED(open(R"("model_type": "resnet", "depths": [2, 2])"), "4 stages, and blocks has 2");
  EXPECT_REFUSED(open(R"("model_type": "vit", "patch_size": [16, 8])"), "patch_size is not square");
  EXPECT_REFUSED(open(R"("model_type": "dinov2", "num_register_tokens": 4)"), "num_register_tokens");
  EXPECT_REFUSED(open(R"("model_type": "dinov2", "mlp_ratio": 1e30)"), "mlp_ratio is out of range");
}

TEST(ImageModels, SettingsThatMakeNoModelAreRefused) {
  EXPECT_REFUSED(small_resnet({{"blocks", "1,,1"}}).completed(), "each stage's number of blocks");
  EXPECT_REFUSED(small_resnet({{"groups", 2}}).completed(), "groups is only for bottleneck blocks");
  EXPECT_REFUSED(small_resnet({{"stem", "wide"}}).completed(), "plain, deep or tiered, not 'wide'");
  EXPECT_REFUSED(small_vit({{"patch", 13}}).completed(), "does not fit into images of 12 by 12");
  EXPECT_REFUSED(small_vit({{"patch", 0}}).completed(), "patch must be at least 1");
  EXPECT_REFUSED(small_vit({{"layer_scale", 0.1}}).completed(), "the variant vit has no layer_scale");
}

// The numbers are PyTorch's.
TEST(ImageModels, PositionsAreStretchedBicubically) {
  const Graph g;
  const Tensor positions = g.constant({.output = {2, 1}}, std::vector<float>{0, 1});
  const std::vector<float> wanted{-0.10546875, 0.2265625, 0.7734375, 1.10546875};
  EXPECT_THAT(evaluate(resized_positions(positions, {1, 2}, {1, 4})), all_near(wanted));
  EXPECT_THAT(evaluate(resized_positions(positions, {2, 1}, {4, 1})), all_near(wanted));
}

}  // namespace
}  // namespace graft::test
