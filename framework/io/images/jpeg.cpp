#include <array>
#include <csetjmp>
#include <cstdio>
#include <deque>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <jpeglib.h>
// After jpeglib.h, whose settings decide which messages there are.
#include <jerror.h>

#include "framework/io/images/decoder.h"
#include "framework/io/images/picture_memory.h"
#include "framework/runtime/buffer.h"

namespace graft::images {
namespace {

// Encoders write about 10 scans. Each costs a pass over the whole picture, however few bytes it has.
constexpr int most_scans = 100;

constexpr int notes_marker = JPEG_APP0 + 1;
constexpr unsigned longest_marker = 0xFFFF;
constexpr std::string_view xmp_signature = "http://ns.adobe.com/xap/1.0/";

/// libjpeg only warns of these, and makes up the pixels that it cannot read.
bool means_lost_pixels(int warning) {
  return warning == JWRN_HIT_MARKER || warning == JWRN_MUST_RESYNC || warning == JWRN_HUFF_BAD_CODE ||
         warning == JWRN_ARITH_BAD_CODE;
}

/// In place, and as Pillow does it: without a colour profile, and taking 255 for no ink, as Photoshop writes.
void cmyk_to_rgb(uint8_t* row, int64_t width) {
  for (int64_t x = 0; x < width; ++x) {
    const int brightness = row[4 * x + 3];
    for (int channel = 0; channel < Image::channels; ++channel) {
      const int ink = 255 - row[4 * x + channel];
      row[Image::channels * x + channel] = static_cast<uint8_t>(brightness - (ink * brightness + 127) / 255);
    }
  }
}

/// The coefficients of one component, which a progressive file refines scan by scan. libjpeg would take them
/// from malloc, which keeps them for each thread once they are freed. A large Buffer goes back to the system.
struct CoefficientPlane {
  CoefficientPlane(int64_t width_in_blocks, int64_t height_in_blocks)
      : blocks(width_in_blocks * height_in_blocks * int64_t{sizeof(JBLOCK)}, "a JPEG") {
    for (int64_t y = 0; y < height_in_blocks; ++y)
      rows.push_back(reinterpret_cast<JBLOCKROW>(blocks.data()) + y * width_in_blocks);
  }

  runtime::Buffer blocks;
  std::vector<JBLOCKROW> rows;
};

class JpegDecoder : public Decoder {
 public:
  explicit JpegDecoder(const Blob& file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
  }
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  void read_header() {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_.mem->request_virt_barray = on_new_plane;
      jpeg_.mem->access_virt_barray = on_plane_access;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file_.bytes().data()),
                   file_.bytes().size());
      jpeg_save_markers(&jpeg_, notes_marker, longest_marker);
      jpeg_read_header(&jpeg_, TRUE);
      has_many_scans_ = jpeg_has_multiple_scans(&jpeg_) != 0;
    });
    // In one Huffman scan, missing pixels get a warning of their own, so a lost end mark alone is harmless.
    needs_end_mark_ = has_many_scans_ || jpeg_.arith_code != 0;
  }

  ImageSize size() const override { return {.width = jpeg_.image_width, .height = jpeg_.image_height}; }

  Notes notes() const override {
    Notes notes;
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (notes.exif.empty() && data.starts_with(exif_signature)) notes.exif = data;
      if (data.starts_with(xmp_signature)) notes.xmp = data;
    }
    return notes;
  }

  RowLayout start(int shrink) override {
    if (has_many_scans_) memory_.emplace(coefficient_bytes());
    const bool has_four_inks = jpeg_.num_components == 4;
    jpeg_.out_color_space = has_four_inks ? JCS_CMYK : JCS_RGB;
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = shrink;
    guarded([&] { jpeg_start_decompress(&jpeg_); });
    row_.resize(size_t{jpeg_.output_width} * jpeg_.output_components);
    return {.size = {.width = jpeg_.output_width, .height = jpeg_.output_height}};
  }

  const uint8_t* next_row() override {
    uint8_t* row = row_.data();
    guarded([&] { jpeg_read_scanlines(&jpeg_, &row, 1); });
    if (jpeg_.out_color_space == JCS_CMYK) cmyk_to_rgb(row, jpeg_.output_width);
    return row;
  }

 private:
  /// libjpeg fails by a jump back to here, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(on_failure_) != 0) throw decoding_error(file_, "JPEG", cause());
    calls();
  }

  std::string cause() {
    if (has_run_out_) return cut_short;
    if (jpeg_.input_scan_number > most_scans) return text("it has more than ", most_scans, " scans");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    return message.data();
  }

  int64_t coefficient_bytes() const {
    int64_t blocks = 0;
    for (const jpeg_component_info& component : std::span(jpeg_.comp_info, jpeg_.num_components))
      blocks += int64_t{component.width_in_blocks} * component.height_in_blocks;
    return blocks * int64_t{sizeof(JBLOCK)};
  }

  static JpegDecoder& owner_of(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }

  [[noreturn]] static void on_error(j_common_ptr jpeg) { std::longjmp(owner_of(jpeg).on_failure_, 1); }

  static void on_message(j_common_ptr jpeg, int /*level*/) {
    JpegDecoder& decoder = owner_of(jpeg);
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF) decoder.has_run_out_ = true;
    if (means_lost_pixels(code) || (decoder.has_run_out_ && decoder.needs_end_mark_)) on_error(jpeg);
  }

  static void on_progress(j_common_ptr jpeg) {
    if (owner_of(jpeg).jpeg_.input_scan_number > most_scans) on_error(jpeg);
  }

  static jvirt_barray_ptr on_new_plane(j_common_ptr jpeg, int /*pool*/, boolean /*zeroed*/, JDIMENSION width,
                                       JDIMENSION height, JDIMENSION /*rows_at_once*/) {
    try {
      return reinterpret_cast<jvirt_barray_ptr>(&owner_of(jpeg).planes_.emplace_back(width, height));
    } catch (const std::exception&) {
      jpeg->err->msg_code = JERR_OUT_OF_MEMORY;  // An exception must not pass through libjpeg.
    }
    on_error(jpeg);
  }

  static JBLOCKARRAY on_plane_access(j_common_ptr jpeg, jvirt_barray_ptr plane, JDIMENSION first_row,
                                     JDIMENSION count, boolean /*writes*/) {
    std::vector<JBLOCKROW>& rows = reinterpret_cast<CoefficientPlane*>(plane)->rows;
    if (size_t{first_row} + count > rows.size()) ERREXIT(jpeg, JERR_BAD_VIRTUAL_ACCESS);
    return rows.data() + first_row;
  }

  const Blob& file_;
  std::optional<PictureMemory> memory_;
  std::deque<CoefficientPlane> planes_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = on_progress};
  std::jmp_buf on_failure_{};
  bool has_many_scans_ = false;
  bool needs_end_mark_ = true;
  bool has_run_out_ = false;
  std::vector<uint8_t> row_;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(const Blob& file) {
  auto decoder = std::make_unique<JpegDecoder>(file);
  decoder->read_header();
  return decoder;
}

}  // namespace graft::images
