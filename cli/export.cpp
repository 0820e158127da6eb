#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/file_error.h"
#include "framework/io/model_file.h"
#include "models/export/export_model.h"

namespace graft::cli {

void export_model(const ExportArguments& arguments) {
  const std::string& to = arguments.to;
  const auto trained = [&] { return TrainedModel(arguments.model, {}, arguments.adapter); };
  if (arguments.writes_adapter) {
    if (to.ends_with(".onnx") || to.ends_with(".gguf") || is_safetensors_path(to)) {
      throw file_error(to, "names a file, and --adapter without a value writes a folder");
    }
    export_adapter(trained(), to);
  } else if (to.ends_with(".onnx")) {
    export_onnx(trained(), to);
  } else if (is_safetensors_path(to)) {
    export_weights(trained(), to);
  } else {
    throw file_error(to, "the name must end in .safetensors or .onnx, which chooses the format");
  }
  say("Wrote " + to);
}

}  // namespace graft::cli
