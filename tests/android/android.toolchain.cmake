# Stands in for the NDK's toolchain file. The C library is glibc.
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/aarch64.cmake)
set(ANDROID TRUE)
set(CMAKE_C_FLAGS_INIT "-D__ANDROID__ -isystem \"${CMAKE_CURRENT_LIST_DIR}/include\"")
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-fuse-ld=lld -Wl,--no-undefined")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_MODULE_LINKER_FLAGS_INIT})
