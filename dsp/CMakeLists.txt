find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(user_cache $ENV{XDG_CACHE_HOME})
if(NOT user_cache)
    set(user_cache $ENV{HOME}/.cache)
endif()
set(HEXLIFT_LOOP_CACHE ${user_cache}/hexlift-dev/loops CACHE PATH "Where scheduled loops are kept")

# The scheduler's search runs where the build does, also in a cross build.
set(anneal ${CMAKE_CURRENT_BINARY_DIR}/anneal.so)
add_custom_command(OUTPUT ${anneal}
    COMMAND ${HEXLIFT_CLANG} -std=c11 -O2 -ffreestanding -fno-stack-protector ${HEXLIFT_WARNINGS}
        -fPIC -shared -nostdlib --ld-path=${HEXLIFT_LLD}
        ${CMAKE_CURRENT_SOURCE_DIR}/loops/anneal.c -o ${anneal}
    DEPENDS loops/anneal.c COMMENT "Building the loop scheduler" VERBATIM)

# hexagon_kernels(VERSION LOOPS family... SOURCES file...) builds kernels by one core's rules.
function(hexagon_kernels version)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LOOPS;SOURCES")
    set(folder ${CMAKE_CURRENT_BINARY_DIR})
    if(NOT version EQUAL 68)
        string(APPEND folder /v${version})
        file(MAKE_DIRECTORY ${folder})
    endif()
    foreach(family IN LISTS arg_LOOPS)
        set(header ${folder}/${family}_loops.h)
        add_custom_command(OUTPUT ${header}
            COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/loops/generate.py
                ${family} ${version} ${anneal} ${HEXLIFT_LOOP_CACHE} ${header}
            DEPENDS ${anneal} loops/body.py loops/generate.py loops/packets.py loops/schedule.py
                loops/${family}.py
            COMMENT "Scheduling the ${family} loops for v${version}" VERBATIM)
        list(APPEND loops ${header})
    endforeach()
    # Only the packing is newer: QEMU 7.2 knows no later instructions.
    hexagon_compile(objects FLAGS -mv${version} -fPIC -mhvx=v68 -mhvx-length=128b -I${folder}
        FOLDER ${folder} DEPENDS ${loops} SOURCES ${arg_SOURCES})
    set(objects ${objects} PARENT_SCOPE)
endfunction()

# One skel serves v68 and later. Only kernels may use HVX: the rest also runs while the thread
# holds no HVX context.
file(GLOB scalar_sources CONFIGURE_DEPENDS skel.c ops/*.c runtime/*.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
hexagon_compile(objects FLAGS -mv68 -fPIC SOURCES ${scalar_sources})
hexagon_kernels(68 LOOPS attention conv matmul pack SOURCES ${kernel_sources})

# See cores.h.
set(twice
    kernels/attention_query.c
    kernels/attention_weights.c
    kernels/matmul.c
    kernels/sweeps.c
)
hexagon_kernels(73 LOOPS attention matmul SOURCES ${twice})

# The firmware's loader wants a SysV hash table, and segments that each start on a 4 KiB page.
set(skel ${CMAKE_CURRENT_BINARY_DIR}/libhexlift_skel.so)
add_custom_command(OUTPUT ${skel}
    COMMAND ${HEXLIFT_LLD} -shared -Bsymbolic --hash-style=sysv -z max-page-size=4096
        -z separate-loadable-segments -z norelro --no-rosegment -soname libhexlift_skel.so
        ${objects} -o ${skel}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/mark_v68.py ${skel}
    DEPENDS ${objects} mark_v68.py COMMENT "Linking the skel" VERBATIM)
add_custom_target(skel DEPENDS ${skel})
set(HEXLIFT_SKEL ${skel} PARENT_SCOPE)
