# What the file formats need. All of it is private: no public header includes these libraries.
find_package(Protobuf CONFIG REQUIRED)
find_package(nlohmann_json 3 CONFIG REQUIRED)
find_package(ONNX 1.22 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(ONIGURUMA_INCLUDE_DIR oniguruma.h REQUIRED)
find_library(ONIGURUMA_LIBRARY onig REQUIRED)
find_path(ICONV_INCLUDE_DIR iconv.h REQUIRED)
find_library(ICONV_LIBRARY iconv)  # Without it, the C library has iconv.
include(${CMAKE_CURRENT_LIST_DIR}/image_libraries.cmake)

set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_dir})
protobuf_generate(
  PROTOS ${PROJECT_SOURCE_DIR}/framework/io/checkpoint.proto ${PROJECT_SOURCE_DIR}/framework/io/events.proto
         ${PROJECT_SOURCE_DIR}/models/data/preprocessing.proto
  APPEND_PATH
  PROTOC_OUT_DIR ${generated_dir}
  OUT_VAR generated)
# The linter needs the generated headers, and nothing else that is built.
add_custom_target(graft_generated DEPENDS ${generated})
add_dependencies(graft graft_generated)

# One file includes all the generated sources, so that protobuf's headers are read once.
set(messages ${generated_dir}/messages.cpp)
set(message_includes ${generated})
list(FILTER message_includes INCLUDE REGEX "\\.cc$")
list(TRANSFORM message_includes REPLACE ".*/(.+)" "#include <\\1>")
list(JOIN message_includes "\n" message_includes)
file(CONFIGURE OUTPUT ${messages} CONTENT "${message_includes}\n")
# Hidden, so that the messages cannot clash with a host program's.
set_source_files_properties(${messages} PROPERTIES COMPILE_OPTIONS "-fvisibility=hidden;-O1;-w"
                                                   SKIP_PRECOMPILE_HEADERS ON)

target_sources(graft PRIVATE ${messages})
target_include_directories(graft SYSTEM PRIVATE ${generated_dir} ${UTF8PROC_INCLUDE_DIR} ${ICONV_INCLUDE_DIR}
                                                ${ONIGURUMA_INCLUDE_DIR})
target_link_libraries(graft PRIVATE protobuf::libprotobuf absl::crc32c nlohmann_json::nlohmann_json ZLIB::ZLIB
                                    ${UTF8PROC_LIBRARY} ${ONIGURUMA_LIBRARY} graft_image_libraries
                                    $<$<BOOL:${ICONV_LIBRARY}>:${ICONV_LIBRARY}>)

target_link_libraries(graft_code_builders PRIVATE protobuf::libprotobuf)
# ONNX's targets define macros, which only the one file that includes its headers should see.
target_link_libraries(graft PRIVATE $<TARGET_FILE:ONNX::onnx> $<TARGET_FILE:ONNX::onnx_proto>)
set_source_files_properties(models/export/onnx/encode.cpp PROPERTIES COMPILE_DEFINITIONS
                            "ONNX_NAMESPACE=onnx;ONNX_ML=1;GRAFT_VERSION=\"${PROJECT_VERSION}\"")
