#pragma once

#include <string>

namespace graft::test {

/// Graft's side of tokenization.py. Its files are lists of records: a 32-bit length, and that many bytes.
///
///   ids      writes two records for each text to the file `last`: its ids, and what they decode to
///   details  writes the records that the script's `DETAILS` names
///   time     prints the seconds to load, the seconds to encode on `last` threads, and the number of ids
void run_tokenizer_job(const std::string& job, const std::string& tokenizer, const std::string& texts,
                       const std::string& last);

}  // namespace graft::test
