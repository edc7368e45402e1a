# The plugin alone, for any checkout of ggml, on a libhexlift that is already built.
cmake_minimum_required(VERSION 3.25)
project(ggml_plugin LANGUAGES C)

set(HEXLIFT_GGML_SOURCE "" CACHE PATH "ggml's source folder")
set(HEXLIFT_LIBRARY "" CACHE FILEPATH "libhexlift.so")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# It finds libhexlift beside itself, or else where that was built.
set(CMAKE_BUILD_RPATH $ORIGIN)

# Without these a function that this ggml has dropped or changed would be called all the same.
add_compile_options(-ffp-contract=off -Werror=implicit-function-declaration -Werror=int-conversion
    -Werror=incompatible-pointer-types)
add_compile_definitions(_GNU_SOURCE)
include_directories(../../.. ../../../include)
find_package(Threads REQUIRED)

include(../plugin.cmake)
add_ggml_plugin(${HEXLIFT_LIBRARY})
add_ggml_build(hl_ggml_first ${HEXLIFT_GGML_SOURCE})
