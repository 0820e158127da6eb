#pragma once

#include <span>
#include <string>

namespace graft::test {

/// Graft's side of image_models.py. It reads the images "x" of `folder`/in.safetensors, and writes the
/// model's result "y" to out.safetensors. If the file also has the result's gradient "g", the model then
/// takes a step of gradient descent at a rate of 1, with the parameters like `frozen` left out, and is saved
/// as stepped.safetensors.
void run_image_model(const std::string& model, const std::string& folder,
                     std::span<const std::string> frozen);

}  // namespace graft::test
