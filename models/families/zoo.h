#pragma once

#include "models/families/model.h"
#include "models/layers/recurrent.h"

// What `make_model` chooses from. The settings are completed.
namespace graft::zoo {

std::unique_ptr<Model> mlp(const Scope& scope, const ModelSettings& settings);
std::unique_ptr<Model> cnn(const Scope& scope, const ModelSettings& settings);
std::unique_ptr<Model> resnet20(const Scope& scope, const ModelSettings& settings);
std::unique_ptr<Model> recurrent(RecurrentCell cell, const Scope& scope, const ModelSettings& settings);
std::unique_ptr<Model> gpt(const Scope& scope, const ModelSettings& settings);

}  // namespace graft::zoo
