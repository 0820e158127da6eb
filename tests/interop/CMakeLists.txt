# Graft's side of ./run interop. It is no test, and is built only for that command.
add_executable(graft_interop EXCLUDE_FROM_ALL graft_side.cpp hard_cases.cpp ../ops/cases.cpp ../ops/export_cases.cpp)
target_sources(graft_interop PRIVATE chat_side.cpp embed_side.cpp image_side.cpp tokenizer_side.cpp)
find_package(GTest CONFIG REQUIRED)
target_compile_options(graft_interop PRIVATE -O0)
target_link_libraries(graft_interop PRIVATE test_support)

add_executable(graft_pixels EXCLUDE_FROM_ALL pixels.cpp)
target_link_libraries(graft_pixels PRIVATE graft_from_inside)
add_dependencies(graft_interop graft_pixels)
