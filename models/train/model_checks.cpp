#include "models/train/model_checks.h"

#include "framework/io/file_error.h"
#include "models/families/family.h"
#include "models/families/listing.h"

namespace graft {

void require_known_family(const std::string& kind, const std::string& path) {
  if (find_family(kind) != nullptr) return;
  throw file_error(
      path, "holds a model of the family ", in_quotes(kind), ", and this program knows only ",
      in_words(model_kinds()),
      "; open it in a program that first calls register_family for it, or with the Graft that wrote it");
}

void check_window(const ModelSettings& model, const Preprocessing& data) {
  if (!model.family().context_is_limit) return;
  const int64_t window = data.input_dims.at(0);
  if (window <= model.context) return;
  throw Error(text("the context is ", window, " tokens, and this ", model.kind, " has positions for only ",
                   model.context));
}

}  // namespace graft
