# A project of its own, as libFuzzer needs clang, and only the parts of the library that a file reaches.
cmake_minimum_required(VERSION 3.25)
project(hexlift_fuzz LANGUAGES C)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(CMAKE_C_STANDARD 11)
include_directories(${root} ${root}/include)
add_compile_definitions(_GNU_SOURCE HL_VERSION="fuzz")
add_compile_options(-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
    ${root}/src/base/*.c ${root}/src/bundle/*.c ${root}/src/graph/*.c ${root}/src/rewrite/*.c)
add_library(reader STATIC ${sources})
# These would take most of the time, and have no branch worth finding.
set_source_files_properties(${root}/src/bundle/checksum.c ${root}/src/base/hash.c PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

add_executable(fuzz_bundle bundle.c)
target_link_libraries(fuzz_bundle PRIVATE reader m)
target_link_options(fuzz_bundle PRIVATE -fsanitize=fuzzer,address,undefined)
