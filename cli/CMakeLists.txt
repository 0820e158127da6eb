find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)

add_executable(graft_cli)
graft_add_sources(graft_cli *.cpp)
set_target_properties(graft_cli PROPERTIES OUTPUT_NAME graft)
target_compile_definitions(graft_cli PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")
# The library does the work, and the parser builds several times faster unoptimised.
target_compile_options(graft_cli PRIVATE -O0)
target_link_libraries(graft_cli PRIVATE graft CLI11::CLI11 indicators::indicators)
