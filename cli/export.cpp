#include <filesystem>

#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/file_error.h"
#include "framework/io/safetensors.h"
#include "models/export/export_folder.h"
#include "models/export/export_model.h"
#include "models/export/gguf.h"
#include "models/families/model_file.h"

namespace graft::cli {
namespace {

// "model.bin" is more likely a format that Graft lacks.
bool names_a_folder(const std::string& path) {
  return !path.empty() && (is_model_folder(path) || !std::filesystem::path(path).has_extension());
}

}  // namespace

void export_model(const ExportArguments& arguments) {
  const std::string& to = arguments.to;
  const auto trained = [&] { return TrainedModel(arguments.model, {}, arguments.adapter); };
  if ((arguments.type || arguments.context) && !to.ends_with(".gguf")) {
    throw file_error(to, "--type and --context are only for a .gguf file");
  }
  if (arguments.writes_adapter) {
    if (to.ends_with(".onnx") || to.ends_with(".gguf") || is_safetensors_path(to)) {
      throw file_error(to, "names a file, and --adapter without a value writes a folder");
    }
    export_adapter(trained(), to);
  } else if (to.ends_with(".gguf")) {
    const GgufOptions options{.type = arguments.type.value_or(GgufOptions{}.type),
                              .context = arguments.context.value_or(0)};
    for (const std::string& note : export_gguf(trained(), to, options)) say("note: " + note);
  } else if (to.ends_with(".onnx")) {
    export_onnx(trained(), to);
  } else if (is_safetensors_path(to)) {
    export_weights(trained(), to);
  } else if (names_a_folder(to)) {
    export_folder(trained(), to);
  } else {
    throw file_error(to, "the name must end in .gguf, .safetensors or .onnx, or in / for a model folder");
  }
  say("Wrote " + to);
}

}  // namespace graft::cli
