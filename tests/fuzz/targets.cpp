#include "tests/fuzz/targets.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <sstream>

#include "framework/io/checkpoint.h"
#include "framework/io/idx.h"
#include "framework/io/npy.h"
#include "framework/io/records.h"
#include "framework/io/safetensors.h"
#include "framework/io/table.h"
#include "framework/shape/einsum_spec.h"
#include "models/data/preprocessing.h"
#include "models/data/tables/written_date.h"
#include "models/data/tables/written_number.h"
#include "tests/fuzz/chat_targets.h"
#include "tests/fuzz/image_target.h"
#include "tests/fuzz/tokenizer_targets.h"
#include "tests/support/array_files.h"

namespace graft::test {
namespace {

constexpr std::string_view checkpoint_magic = "GRAFTCKP";

// Few mutations of a whole file get past its lengths and checksums. So an input with this divider holds only
// the file's parts, which its target then frames.
const std::string divider = "\n--\n";

std::vector<std::string> parts_of(const std::string& input) {
  std::vector<std::string> parts;
  size_t start = 0;
  for (size_t end = 0; (end = input.find(divider, start)) != std::string::npos; start = end + divider.size())
    parts.push_back(input.substr(start, end - start));
  parts.push_back(input.substr(start));
  return parts;
}

// On the heap and without a terminator, so that a sanitizer sees a read of even one byte too many.
Blob blob_of(const std::string& name, const std::string& bytes) {
  return {name, std::vector(bytes.begin(), bytes.end())};
}

void require(bool holds, const char* promise) {
  if (!holds) throw InternalError(promise);
}

int64_t count_of(const std::vector<int64_t>& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

void read_all(const Array& array) {
  require(array.count() == count_of(array.dims()), "an array has the elements of its shape");
  read_in_pieces<float>(array, [](auto...) {});
  read_in_pieces<int32_t>(array, [](auto...) {});
}

void read_all(TensorFile& file) {
  try {
    for (const TensorInfo& info : file.tensors()) {
      std::vector<std::byte> bytes(count_of(info.dims) * size_of(info.type));
      file.read(info.name, bytes);
    }
  } catch (const Error& error) {
    throw InternalError(std::string("a file that opens must load: ") + error.what());
  }
}

void parse_spec(const std::string& input) {
  const shape::EinsumSpec spec = shape::parse_einsum(input);
  require(spec.patterns.size() >= 2, "a spec has a result and an operand");
  for (const shape::ShapePattern& pattern : spec.patterns) {
    require(pattern.size() == spec.patterns[0].size(), "a spec has one spelling throughout");
    for (const shape::RowPattern& row : pattern)
      require(row.variable_position <= row.axes.size(), "a row variable lies in its row");
  }
  shape::require_result_from_operands(spec);
}

void parse_checkpoint(const std::string& input) {
  std::stringstream file;
  if (const std::vector<std::string> parts = parts_of(input); parts.size() > 1) {
    file << checkpoint_magic;
    for (const std::string& part : parts) write_record(file, part);
  } else {
    file << input;
  }
  Checkpoint checkpoint(file, "checkpoint");
  read_all(checkpoint);
  if (checkpoint.metadata().preprocessing) preprocessing_of(checkpoint.metadata(), checkpoint.name());
}

void parse_safetensors(const std::string& input) {
  const std::vector<std::string> parts = parts_of(input);
  Safetensors file(blob_of("safetensors", parts.size() == 2 ? safetensors_file(parts[0], parts[1]) : input));
  read_all(file);
}

void parse_npy(const std::string& input) {
  const std::vector<std::string> parts = parts_of(input);
  read_all(read_npy(blob_of("npy", parts.size() == 2 ? npy_with_header(parts[0], parts[1]) : input)));
}

void parse_idx(const std::string& input) { read_all(read_idx(blob_of("idx", input))); }

void parse_csv(const std::string& input) {
  const Table table = read_table(blob_of("csv", input), std::vector<std::string>{"site", "price"});
  for (const TableColumn& column : table.columns) {
    require(std::ssize(column.cells) == table.rows(), "a column has a cell in each row");
    for (const std::string& cell : column.cells) {
      for (const char mark : {'.', ','})
        require(std::isfinite(parse_written_number(cell, mark).value_or(0)), "a written number is finite");
      parse_written_date(cell, DateOrder::dmy);
    }
  }
  table.column("price");
}

std::vector<std::string> checkpoint_examples() {
  std::vector<std::string> examples;
  for (const char* path : {GRAFT_FIXTURES "/every-field-v1.ckpt", GRAFT_FIXTURES "/chat-v3.ckpt"}) {
    const std::string whole(Blob::map_file(path).bytes());
    std::istringstream file(whole.substr(checkpoint_magic.size()));
    RecordReader records(file, "the fixture");
    std::string parts = records.read(records.remaining());
    while (records.remaining() > 0) parts += divider + records.read(records.remaining());
    examples.insert(examples.end(), {whole, parts});
  }
  return examples;
}

}  // namespace

bool FuzzTarget::accepts(const std::string& input) const {
  try {
    parse(input);
    return true;
  } catch (const Error& error) {
    require(std::string_view(error.what()).starts_with(name + ": "), error.what());
    return false;
  }
}

std::vector<FuzzTarget> fuzz_targets() {
  const std::string tensors = R"({"__metadata__":{"format":"pt"},)"
                              R"("a":{"dtype":"I64","shape":[],"data_offsets":[0,8]},)"
                              R"("b":{"dtype":"F16","shape":[2,1],"data_offsets":[8,12]}})";
  const std::string numbers = raw_bytes<int32_t>({7, 0, 9});
  return {
      {"einsum",
       parse_spec,
       {"...ij,jk->...ik", "ii", "..b..|i->o; 2=>..b..|o", "2*row+k-1, in; k, in => row"}},
      {"checkpoint", parse_checkpoint, checkpoint_examples()},
      {"safetensors", parse_safetensors, {safetensors_file(tensors, numbers), tensors + divider + numbers}},
      {"npy",
       parse_npy,
       {npy_file("<i2", "(2, 3)", numbers, true, 2),
        "{'descr': '>i4', 'fortran_order': False, 'shape': (3L,)}" + divider + numbers}},
      tokenizer_file_target(),
      tokenizer_text_target(),
      chat_template_target(),
      chat_messages_target(),
      image_target(),
      {"idx", parse_idx, {idx_file({2, 1}, {1, 2}), gzipped_idx_789()}},
      {"csv",
       parse_csv,
       {"site,price\n\"a \"\"b\"\"\nc\",\"$1,234.5\"\nwest,(12%)\n",
        "\xEF\xBB\xBFSales\r\n;Site;Price;\r\n1;e\u0301;-1 234,5e3;\r\n"}}};
}

}  // namespace graft::test
