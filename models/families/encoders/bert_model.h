#pragma once

#include <memory>

#include "models/families/encoders/bert_layout.h"
#include "models/families/model.h"

namespace graft::families {

/// The scope of the `EmbeddingSteps::dense` layers, before their numbers.
constexpr const char* dense_steps_scope = "sentence_dense";

/// Unless the setting `norm_epsilon` gives another.
constexpr double bert_norm_epsilon = 1e-12;

/// BERT: the sum of the embeddings of a token, its type and its position, a norm, and blocks that normalise
/// after each residual sum. Then a classifier or, with 0 `outputs`, the `EmbeddingSteps`.
std::unique_ptr<Model> make_bert(const Scope& scope, const ModelSettings& settings, const BertLayout& layout);

}  // namespace graft::families
