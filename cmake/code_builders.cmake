# These parts of the library only write code, once, for the compiler or for ONNX. No tensor's numbers pass through
# them, so they are optimised lightly, which halves their time to build.
add_library(graft_code_builders STATIC)
foreach(folder ops ops/detail optim optim/detail models/layers models/export/onnx)
  graft_add_sources(graft_code_builders ${folder}/*.cpp)
endforeach()
graft_precompile_headers(graft_code_builders)
set_target_properties(graft_code_builders PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(graft_code_builders PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)

# An archive is linked after the library's own objects, so the fully optimised copy of an inline function is kept.
target_link_libraries(graft PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,graft_code_builders>)
