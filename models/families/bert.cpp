// bert: BERT, and so MiniLM, E5, BGE and many more. Names and layouts are those of transformers' BertModel
// and BertForSequenceClassification. encoders/bert_model.cpp has the model.

#include "models/families/encoders/bert_family.h"
#include "models/families/table.h"

namespace graft::families {

BertLayout bert_layout() {
  return {
      .trunk = "bert",
      .blocks = "encoder.layer",
      .query = "attention.self.query",
      .key = "attention.self.key",
      .value = "attention.self.value",
      .attention_output = "attention.output.dense",
      .attention_norm = "attention.output.LayerNorm",
      .mlp_up = "intermediate.dense",
      .mlp_down = "output.dense",
      .mlp_norm = "output.LayerNorm",
      .head_hidden = "bert.pooler.dense",
      .head_activation = "tanh",
      .head_output = "classifier",
      .pooler = "bert.pooler.dense",
      .class_prefix = "Bert",
  };
}

Family bert() { return bert_family({.name = "bert", .layout = bert_layout()}); }

}  // namespace graft::families
