#include "models/families/text_encoder.h"

#include "optim/option_checks.h"

namespace graft {

Tensor TextEncoder::features(const TextInputs& texts, Mode mode) const {
  const OptionChecks checks(settings().kind);
  if (!texts.ids) checks.fail("the texts have no ids");
  if (texts.packing && !texts.mask) checks.fail("packed texts need their mask");
  if (texts.packing.shares_start())
    checks.fail("texts cannot be packed with a shared_start, as each token attends to those after it too");
  const auto if_given = [&](const Tensor& input) { return input ? checked_input(input) : input; };
  return encode({.ids = checked_input(texts.ids),
                 .mask = if_given(texts.mask),
                 .types = if_given(texts.types),
                 .packing = texts.packing},
                mode);
}

Tensor TextEncoder::forward(const Tensor& ids, Mode mode) const {
  return head(forward_trunk(ids, mode), mode);
}

Tensor TextEncoder::forward_trunk(const Tensor& ids, Mode mode) const { return encode({.ids = ids}, mode); }

const TextEncoder& as_text_encoder(const Model& model) {
  if (const auto* encoder = dynamic_cast<const TextEncoder*>(&model)) return *encoder;
  OptionChecks(model.settings().kind).fail("this model is no TextEncoder");
}

}  // namespace graft
