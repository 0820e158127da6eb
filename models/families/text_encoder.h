#pragma once

#include "models/families/model.h"

namespace graft {

/// A batch of tokenized texts, as transformers has it. Each tensor is i32 [n, length].
struct TextInputs {
  /// A text starts at position 0, and any ids of the vocabulary pad it.
  Tensor ids;
  /// 1 at a text's tokens and 0 at its padding. If it is left out, no text is padded.
  Tensor mask;
  /// 1 in the second text of a pair, as the tokenizer says. If it is left out, all are 0.
  Tensor types;
  /// Spares the model the work on padding. It changes no result.
  Packing packing;
};

/// A model of a family that takes texts. It reads a whole text, or a pair, of up to `settings().context`
/// tokens, and gives one row for it. That row depends neither on the other texts nor on the padding.
///
/// `Model`'s own calls take just the ids.
class TextEncoder : public Model {
 public:
  using Model::features;
  using Model::operator();

  /// Logits or predictions [n, outputs]. Without a head, the embeddings [n, width].
  Tensor operator()(const TextInputs& texts, Mode mode) const { return head(features(texts, mode), mode); }
  /// What `head` reads, [n, width].
  Tensor features(const TextInputs& texts, Mode mode) const;

 protected:
  using Model::Model;

 private:
  /// Those of the inputs that are given have both of their axes in the batch row.
  virtual Tensor encode(const TextInputs& texts, Mode mode) const = 0;

  Tensor forward(const Tensor& ids, Mode mode) const final;
  Tensor forward_trunk(const Tensor& ids, Mode mode) const final;
};

/// Throws unless the model's family takes texts.
const TextEncoder& as_text_encoder(const Model& model);

}  // namespace graft
