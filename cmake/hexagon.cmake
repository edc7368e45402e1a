# Building for Hexagon with stock clang and lld, beside the host's own compiler.

find_program(HEXLIFT_CLANG NAMES clang-22 clang-21 clang-20 clang-19 clang)
find_program(HEXLIFT_LLD NAMES ld.lld-22 ld.lld-21 ld.lld-20 ld.lld-19 ld.lld)
execute_process(COMMAND ${HEXLIFT_CLANG} -dumpversion OUTPUT_VARIABLE clang_version)
if(NOT HEXLIFT_LLD OR NOT clang_version VERSION_GREATER_EQUAL 19)
    unset(HEXLIFT_CLANG CACHE)
    message(FATAL_ERROR "The DSP code needs clang and lld 19 or later. Install them, "
        "or name them with -DHEXLIFT_CLANG= and -DHEXLIFT_LLD=.")
endif()

# The software pipeliner is off because it miscompiles HVX loops: a vector that is carried to the
# next iteration can be stale after the loop.
set(HEXLIFT_HEXAGON_FLAGS --target=hexagon -std=gnu11 -O2 -G0 -ffreestanding
    -fvisibility=hidden -fno-math-errno -fno-stack-protector -fno-strict-aliasing -ffp-contract=off
    -fno-unroll-loops
    -mllvm -enable-pipeliner=false -mllvm -hexagon-vector-combine=false ${HEXLIFT_WARNINGS}
    -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)

# hexagon_compile(OBJECTS_VARIABLE SOURCES file... FLAGS flag... [DEPENDS file...] [FOLDER dir])
# appends to the list of objects.
function(hexagon_compile list_name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" FOLDER "SOURCES;FLAGS;DEPENDS")
    if(NOT arg_FOLDER)
        set(arg_FOLDER ${CMAKE_CURRENT_BINARY_DIR})
    endif()
    foreach(source IN LISTS arg_SOURCES)
        cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
        cmake_path(GET path PARENT_PATH folder)
        cmake_path(GET folder FILENAME folder)
        cmake_path(GET path STEM stem)
        set(object ${arg_FOLDER}/${folder}_${stem}.o)
        add_custom_command(OUTPUT ${object}
            COMMAND ${HEXLIFT_CLANG} ${HEXLIFT_HEXAGON_FLAGS} ${arg_FLAGS}
                -MD -MF ${object}.d -c ${path} -o ${object}
            DEPENDS ${path} ${arg_DEPENDS} DEPFILE ${object}.d
            COMMENT "Building Hexagon object ${folder}/${stem}" VERBATIM)
        list(APPEND ${list_name} ${object})
    endforeach()
    set(${list_name} ${${list_name}} PARENT_SCOPE)
endfunction()
