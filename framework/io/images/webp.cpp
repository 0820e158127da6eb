#include <optional>
#include <string>

#include <webp/decode.h>
#include <webp/demux.h>

#include "framework/io/images/decoder.h"
#include "framework/io/images/picture_memory.h"
#include "framework/runtime/buffer.h"

namespace graft::images {
namespace {

/// Of an animation, this reads the first frame.
class WebpDecoder : public Decoder {
 public:
  explicit WebpDecoder(const Blob& file) : file_(file) {
    const WebPData data{.bytes = reinterpret_cast<const uint8_t*>(file.bytes().data()),
                        .size = file.bytes().size()};
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    chunks_.reset(WebPDemuxPartial(&data, &state));
    if (state == WEBP_DEMUX_PARSING_HEADER || state == WEBP_DEMUX_PARSED_HEADER) fail(cut_short);
    if (!chunks_ || WebPDemuxGetFrame(chunks_.get(), 1, &frame_) == 0) fail("its header is damaged");
  }

  ImageSize size() const override {
    return {.width = WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_WIDTH),
            .height = WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_HEIGHT)};
  }

  Notes notes() const override { return {.exif = chunk("EXIF"), .xmp = chunk("XMP ")}; }

  RowLayout start(int shrink) override {
    WebPDecoderConfig config;
    WebPInitDecoderConfig(&config);
    require_ok(WebPGetFeatures(frame_.fragment.bytes, frame_.fragment.size, &config.input));
    layout_ = {.size = size(), .has_alpha = config.input.has_alpha != 0};

    // libwebp's scaling would blacken transparent pixels.
    const bool fills_canvas = size() == ImageSize{.width = frame_.width, .height = frame_.height};
    if (shrink > 1 && fills_canvas && !layout_.has_alpha) {
      config.options.use_scaling = 1;
      config.options.scaled_width = (frame_.width + shrink - 1) / shrink;
      config.options.scaled_height = (frame_.height + shrink - 1) / shrink;
      layout_.size = {.width = config.options.scaled_width, .height = config.options.scaled_height};
    }

    const int64_t canvas_bytes = layout_.size.height * layout_.row_bytes();
    memory_.emplace(canvas_bytes + working_bytes(config.input));
    canvas_ = runtime::Buffer(canvas_bytes, file_.name());
    const int64_t corner = frame_.y_offset * layout_.row_bytes() + frame_.x_offset * layout_.channels();
    config.output.colorspace = layout_.has_alpha ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {.rgba = canvas() + corner,
                            .stride = static_cast<int>(layout_.row_bytes()),
                            .size = static_cast<size_t>(canvas_bytes - corner)};
    require_ok(WebPDecode(frame_.fragment.bytes, frame_.fragment.size, &config));
    return layout_;
  }

  const uint8_t* next_row() override { return canvas() + rows_given_++ * layout_.row_bytes(); }

 private:
  uint8_t* canvas() const { return reinterpret_cast<uint8_t*>(canvas_.data()); }

  [[noreturn]] void fail(std::string_view cause) const { throw decoding_error(file_, "WebP", cause); }

  void require_ok(VP8StatusCode status) const {
    if (status == VP8_STATUS_OUT_OF_MEMORY) fail("there is not enough memory");
    if (status != VP8_STATUS_OK) fail("its pixel data is damaged");
  }

  std::string chunk(const char* type) const {
    WebPChunkIterator found;
    if (WebPDemuxGetChunk(chunks_.get(), type, 1, &found) == 0) return {};
    return {reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size};
  }

  /// The file, and what libwebp holds at full size: a lossless picture as RGBA, or a lossy one's alpha.
  int64_t working_bytes(const WebPBitstreamFeatures& features) const {
    constexpr int lossless = 2;
    const int64_t pixel_bytes = features.format == lossless ? 4 : features.has_alpha;
    return std::ssize(file_.bytes()) + pixel_bytes * features.width * features.height;
  }

  const Blob& file_;
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks_{nullptr, WebPDemuxDelete};
  WebPIterator frame_{};
  RowLayout layout_;
  std::optional<PictureMemory> memory_;
  runtime::Buffer canvas_;
  int64_t rows_given_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_webp(const Blob& file) { return std::make_unique<WebpDecoder>(file); }

}  // namespace graft::images
