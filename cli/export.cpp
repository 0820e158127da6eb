#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/file_error.h"
#include "framework/io/model_file.h"
#include "models/export/export_model.h"

namespace graft::cli {

void export_model(const std::string& model, const std::string& to) {
  if (to.ends_with(".onnx")) {
    export_onnx(TrainedModel(model), to);
  } else if (is_safetensors_path(to)) {
    export_weights(TrainedModel(model), to);
  } else {
    throw file_error(to, "the name must end in .safetensors or .onnx, which chooses the format");
  }
  say("Wrote " + to);
}

}  // namespace graft::cli
