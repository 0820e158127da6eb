// roberta and xlm-roberta: BERT whose positions count from after the padding's id, with a classifier that
// does not use the pooler. The two differ only in their tokenizers and in the names of their classes. Names
// and layouts are those of transformers' RobertaModel and RobertaForSequenceClassification.

#include <string>

#include "models/families/encoders/bert_family.h"
#include "models/families/table.h"

namespace graft::families {
namespace {

BertLayout roberta_layout(const std::string& class_prefix) {
  BertLayout layout = bert_layout();
  layout.trunk = "roberta";
  layout.head_hidden = "classifier.dense";
  layout.head_output = "classifier.out_proj";
  layout.drops_features = true;
  layout.pooler = "roberta.pooler.dense";
  layout.class_prefix = class_prefix;
  return layout;
}

}  // namespace

Family roberta() {
  return bert_family(
      {.name = "roberta", .layout = roberta_layout("Roberta"), .vocabulary = 50265, .skips_positions = true});
}

Family xlm_roberta() {
  return bert_family(
      {.name = "xlm-roberta", .layout = roberta_layout("XLMRoberta"), .skips_positions = true});
}

}  // namespace graft::families
