// distilbert: BERT without types of tokens, and with a ReLU in its classifier. Names and layouts are those of
// transformers' DistilBertModel and DistilBertForSequenceClassification.

#include "models/families/encoders/bert_family.h"
#include "models/families/table.h"

namespace graft::families {

Family distilbert() {
  const BertLayout layout{
      .trunk = "distilbert",
      .blocks = "transformer.layer",
      .query = "attention.q_lin",
      .key = "attention.k_lin",
      .value = "attention.v_lin",
      .attention_output = "attention.out_lin",
      .attention_norm = "sa_layer_norm",
      .mlp_up = "ffn.lin1",
      .mlp_down = "ffn.lin2",
      .mlp_norm = "output_layer_norm",
      .head_hidden = "pre_classifier",
      .head_activation = "relu",
      .head_output = "classifier",
      .class_prefix = "DistilBert",
  };
  const BertKeys keys{
      .width = "dim",
      .layers = "n_layers",
      .heads = "n_heads",
      .mlp_width = "hidden_dim",
      .activation = "activation",
      .dropout = "dropout",
      .attention_dropout = "attention_dropout",
  };
  return bert_family(
      {.name = "distilbert", .layout = layout, .keys = keys, .layers = 6, .has_token_types = false});
}

}  // namespace graft::families
