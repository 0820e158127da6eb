// Graft's side of images.py. Each line of the given file is a job, whose quickest run is printed in CPU
// seconds:
//
//   ACTION RUNS IMAGE OUTPUT  WIDTH HEIGHT FILTER  BOX  KEEP
//
// ACTION is `check`, `decode`, `resize` (of the decoded picture), `exact` or `quick`. A region is four
// numbers, as in `ImageRegion`. OUTPUT gets the pixels as a PPM file.
#include <algorithm>
#include <ctime>
#include <fstream>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>

#include "framework/io/images/image_file.h"

namespace graft::test {
namespace {

ImageRegion read_region(std::istream& words) {
  ImageRegion region;
  words >> region.left >> region.top >> region.width >> region.height;
  return region;
}

Resize read_resize(std::istream& words) {
  Resize resize;
  int filter = 0;
  words >> resize.size.width >> resize.size.height >> filter;
  resize.filter = static_cast<ResizeFilter>(filter);
  resize.box = read_region(words);
  resize.keep = read_region(words);
  return resize;
}

Image read_file(const std::string& action, const ImageFile& file, const Resize& resize) {
  if (action == "decode") return file.decode();
  if (action != "check") return file.decode(resize, action == "quick" ? Decoding::quick : Decoding::exact);
  file.check();
  return {};
}

void write_ppm(const Image& image, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << image.size.width << ' ' << image.size.height << " 255\n";
  file.write(reinterpret_cast<const char*>(image.pixels.data()), std::ssize(image.pixels));
}

void run_image_jobs(const std::string& path) {
  std::ifstream jobs(path);
  std::string action;
  int runs = 0;
  std::string input;
  std::string output;
  while (jobs >> action >> runs >> input >> output) {
    const Resize resize = read_resize(jobs);
    const Image decoded = action == "resize" ? ImageFile(input).decode() : Image();
    Image result;
    std::clock_t quickest = std::numeric_limits<std::clock_t>::max();
    for (int run = 0; run < runs; ++run) {
      const std::clock_t start = std::clock();
      result = action == "resize" ? resized(decoded, resize) : read_file(action, ImageFile(input), resize);
      quickest = std::min(quickest, std::clock() - start);
    }
    write_ppm(result, output);
    std::cout << static_cast<double>(quickest) / CLOCKS_PER_SEC << '\n';
  }
}

}  // namespace
}  // namespace graft::test

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: graft_pixels JOBS");
  graft::test::run_image_jobs(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
