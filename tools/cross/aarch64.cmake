# The toolchain file of ./run cross, which compiles for aarch64 and links nothing: the libraries at hand are this
# machine's, and only their headers serve.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_LINKER_LAUNCHER true)
