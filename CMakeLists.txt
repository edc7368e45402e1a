cmake_minimum_required(VERSION 3.25)
project(hexlift VERSION 0.1.0 LANGUAGES C)

option(HEXLIFT_TESTS "Build the C tests, which need cmocka" OFF)
option(HEXLIFT_SANITIZE "Build the host code with ASan and UBSan" OFF)
set(HEXLIFT_GGML_SOURCE "" CACHE PATH "ggml's source folder; without it there is no ggml plugin")
set(HEXLIFT_GGML_OLDER_SOURCE "" CACHE PATH "That of a second release for the same plugin to serve")
set(HEXLIFT_ONNXRUNTIME_INCLUDE "" CACHE PATH
    "The folder of onnxruntime_c_api.h; without it there is no provider, and no command reads ONNX")
set(HEXLIFT_ONNXRUNTIME_LIBRARY "" CACHE FILEPATH
    "The libonnxruntime.so for the commands to load; without it they use the system's")
set(HEXLIFT_HOSTS "" CACHE PATH "The libraries of llama.cpp, for the tests")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

# The build tree has the shape of an installed one, and its parts find each other by relative path.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Callbacks share signatures, so unused parameters are common and harmless.
set(HEXLIFT_WARNINGS -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
    -Wvla -Wno-unused-parameter -Werror)
# Fused multiply-adds would make the reference route differ between hosts.
add_compile_options(${HEXLIFT_WARNINGS} -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
include_directories(. include)
if(HEXLIFT_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
include(cmake/hexagon.cmake)

add_subdirectory(dsp)
add_subdirectory(emulator)
add_subdirectory(src)
add_subdirectory(cli)
if(HEXLIFT_GGML_SOURCE)
    add_subdirectory(frontends/ggml)
endif()
if(HEXLIFT_ONNXRUNTIME_INCLUDE)
    add_subdirectory(frontends/onnxruntime)
endif()
if(HEXLIFT_TESTS)
    add_subdirectory(tests)
endif()
