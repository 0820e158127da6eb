# A project of its own, since libFuzzer needs Clang and the parsers need little of the library.
cmake_minimum_required(VERSION 3.25)
project(graft_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)

find_package(Protobuf CONFIG REQUIRED)
find_package(nlohmann_json 3 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)

set(io array atomic_file blob checkpoint checkpoint_header csv dims disk_writer file_error folder_files gzip
       idx json npy records safetensors table tensor_file torch_names unicode word_list)
list(TRANSFORM io PREPEND framework/io/)
set(parsers ${io} framework/base/element_type framework/base/option_text framework/base/text framework/runtime/buffer
            framework/runtime/first_touch framework/runtime/resident_memory framework/shape/einsum_spec
            models/data/detail/tasks models/data/images/image_steps models/data/preprocessing
            models/data/tables/written_date models/data/tables/written_number)
list(TRANSFORM parsers REPLACE .+ ${root}/\\0.cpp)
add_executable(graft_fuzz main.cpp ../targets.cpp ${parsers})
protobuf_generate(TARGET graft_fuzz APPEND_PATH
                  PROTOS ${root}/framework/io/checkpoint.proto ${root}/models/data/preprocessing.proto)

target_include_directories(graft_fuzz PRIVATE ${PROJECT_BINARY_DIR} ${root})
target_compile_definitions(graft_fuzz PRIVATE NDEBUG _GLIBCXX_ASSERTIONS GRAFT_FIXTURES="${root}/tests/fixtures")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(graft_fuzz PRIVATE ${sanitizers} -O1 -gline-tables-only)
target_link_options(graft_fuzz PRIVATE ${sanitizers})
target_link_libraries(graft_fuzz PRIVATE protobuf::libprotobuf absl::crc32c nlohmann_json::nlohmann_json
                                         ZLIB::ZLIB ${UTF8PROC_LIBRARY} ${ICONV_LIBRARY})

find_library(ONIGURUMA_LIBRARY onig REQUIRED)
file(GLOB text_parsers CONFIGURE_DEPENDS ${root}/models/data/tokenizer/*.cpp ${root}/models/data/jinja/*.cpp
                                         ${root}/models/data/chat/*.cpp)
target_sources(graft_fuzz PRIVATE stand_ins.cpp ../chat_targets.cpp ../tokenizer_targets.cpp ${text_parsers})
target_link_libraries(graft_fuzz PRIVATE ${ONIGURUMA_LIBRARY})

include(${root}/cmake/image_libraries.cmake)
find_package(hwy 1.4 CONFIG REQUIRED)
file(GLOB image_readers CONFIGURE_DEPENDS ${root}/framework/io/images/*.cpp)
target_sources(graft_fuzz PRIVATE ../image_target.cpp ${image_readers})
target_link_libraries(graft_fuzz PRIVATE graft_image_libraries hwy::hwy)
