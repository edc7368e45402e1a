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
add_library(reader STATIC ${sources} ${root}/src/device/chips.c)
# These would take most of the time, and have no branch worth finding.
set_source_files_properties(${root}/src/bundle/checksum.c ${root}/src/base/hash.c PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

# The readers of other people's files.
file(GLOB sources CONFIGURE_DEPENDS ${root}/src/formats/*.c ${root}/src/variant/*.c)
foreach(name apk/binary_xml apk/elf apk/manifest formats/file formats/ndarray formats/npy
        inspect/describe progress support)
    list(APPEND sources ${root}/cli/${name}.c)
endforeach()
add_library(foreign_readers STATIC ${sources} models.c)
find_library(JANSSON jansson REQUIRED)
target_link_libraries(foreign_readers PUBLIC reader ${JANSSON})

foreach(name binary_xml bundle elf flatbuffers npy protobuf)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE foreign_readers m)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
endforeach()
