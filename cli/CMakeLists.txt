find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)
find_package(CURL 7.62 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

add_executable(graft_cli)
graft_add_sources(graft_cli *.cpp hub/*.cpp)
set_target_properties(graft_cli PROPERTIES OUTPUT_NAME graft)
target_compile_definitions(graft_cli PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")
# The library does the work, and the parser builds several times faster unoptimised.
target_compile_options(graft_cli PRIVATE -O0)
target_link_libraries(graft_cli PRIVATE graft CLI11::CLI11 indicators::indicators)

# These two are not linked: hub/late_library.h loads them when hf:// is used.
target_include_directories(graft_cli SYSTEM PRIVATE $<TARGET_PROPERTY:CURL::libcurl,INTERFACE_INCLUDE_DIRECTORIES>
                                                    ${OPENSSL_INCLUDE_DIR})
target_compile_definitions(graft_cli PRIVATE GRAFT_CURL_FILE="$<TARGET_FILE:CURL::libcurl>"
                                             GRAFT_CRYPTO_FILE="$<TARGET_FILE:OpenSSL::Crypto>")
target_link_libraries(graft_cli PRIVATE ${CMAKE_DL_LIBS})
