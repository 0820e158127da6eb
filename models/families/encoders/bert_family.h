#pragma once

#include <string>

#include "models/families/encoders/bert_layout.h"
#include "models/families/family.h"

// What the families of BERT and its relatives share.

namespace graft::families {

/// The keys under which a config.json has the sizes. The defaults are BERT's.
struct BertKeys {
  std::string width = "hidden_size";
  std::string layers = "num_hidden_layers";
  std::string heads = "num_attention_heads";
  std::string mlp_width = "intermediate_size";
  std::string activation = "hidden_act";
  std::string dropout = "hidden_dropout_prob";
  std::string attention_dropout = "attention_probs_dropout_prob";
};

struct BertRelative {
  /// Of the family, and its `model_type`.
  std::string name;
  BertLayout layout;
  BertKeys keys;

  // The rest are transformers' defaults.
  int64_t layers = 12;
  int64_t vocabulary = 30522;
  /// Without types of tokens, the epsilon of the norms is fixed too, as in DistilBERT.
  bool has_token_types = true;
  /// Whether positions count from after the padding's id, as in RoBERTa.
  bool skips_positions = false;
};

Family bert_family(const BertRelative& relative);

}  // namespace graft::families
