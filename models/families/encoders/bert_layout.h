#pragma once

#include <string>

namespace graft::families {

/// How a relative of BERT differs from the others: in what transformers calls its parts, and in its head.
struct BertLayout {
  /// The scope of the embeddings and the blocks, which the folder of a bare encoder leaves out.
  std::string trunk;
  /// In the trunk, before a block's number.
  std::string blocks;

  // In a block.
  std::string query;
  std::string key;
  std::string value;
  std::string attention_output;
  std::string attention_norm;
  std::string mlp_up;
  std::string mlp_down;
  std::string mlp_norm;

  /// A classifier is this layer on the first token's state, its activation, dropout, and the output layer.
  std::string head_hidden;
  std::string head_activation;
  std::string head_output;
  /// Whether dropout also comes before the hidden layer.
  bool drops_features = false;
  /// A layer that transformers wants in a bare encoder, though no embedding reads it. Empty if there is none.
  std::string pooler;

  /// What the names of its classes in transformers start with, such as "Bert".
  std::string class_prefix;
};

/// BERT's own.
BertLayout bert_layout();

}  // namespace graft::families
