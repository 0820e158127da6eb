#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "framework/base/text.h"
#include "tests/support/files.h"
#include "tests/support/image_files.h"

namespace graft::test {

/// Writes a file, and the folders above it. Returns its path.
inline std::string write_deep(const ScratchFolder& folder, const std::string& name,
                              std::string_view contents) {
  std::filesystem::create_directories(std::filesystem::path(folder / name).parent_path());
  return folder.write(name, contents);
}

/// Noise in which one channel is the brightest.
inline Image tinted_image(int64_t channel, uint64_t seed, ImageSize size = {.width = 20, .height = 16}) {
  Image image = noise_image(size, seed);
  for (int64_t i = 0; i < std::ssize(image.pixels); ++i) {
    const int tint = i % Image::channels == channel ? 128 : 0;
    image.pixels[i] = static_cast<uint8_t>(image.pixels[i] / 2 + tint);
  }
  return image;
}

/// Up to three classes of PNG files, each of its own tint: ROOT/CLASS/0.png and so on.
inline void write_classes(const ScratchFolder& folder, const std::string& root,
                          const std::vector<std::string>& classes, int64_t photos_in_each,
                          uint64_t seed = 0) {
  for (int64_t channel = 0; channel < std::ssize(classes); ++channel) {
    for (int64_t photo = 0; photo < photos_in_each; ++photo)
      write_deep(folder, text(root, '/', classes[channel], '/', photo, ".png"),
                 png_file(tinted_image(channel, ++seed)));
  }
}

}  // namespace graft::test
