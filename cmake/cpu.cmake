# framework/cpu and what it needs. Of its folders for processors, only the target's is built.
include(${CMAKE_CURRENT_LIST_DIR}/onednn.cmake)
find_package(hwy 1.4 CONFIG REQUIRED)
target_link_libraries(graft PRIVATE DNNL::dnnl hwy::hwy)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(GRAFT_PROCESSOR x64)
  find_package(xbyak CONFIG REQUIRED)
  target_link_libraries(graft PRIVATE xbyak::xbyak)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(GRAFT_PROCESSOR aarch64)
else()
  message(FATAL_ERROR "Graft builds for x86-64 and aarch64, not for ${CMAKE_SYSTEM_PROCESSOR}. "
                      "framework/cpu/target.h lists what another processor needs.")
endif()

graft_add_sources(graft framework/cpu/*.cpp)
foreach(folder attention convolution i64 int8 matmul onednn vector ${GRAFT_PROCESSOR})
  graft_add_sources(graft framework/cpu/${folder}/*.cpp)
endforeach()
# Highway reads these files again for each instruction set.
set_source_files_properties(framework/cpu/attention/blocks.cpp
                            framework/cpu/convolution/winograd_transforms.cpp framework/cpu/matmul/kernels.cpp
                            framework/cpu/int8/quantise.cpp framework/cpu/int8/tiles.cpp
                            framework/cpu/vector/tile_ops.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
