find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(family attention matmul)
    set(header ${CMAKE_CURRENT_BINARY_DIR}/${family}_loops.h)
    add_custom_command(OUTPUT ${header}
        COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/loops/generate.py ${family} ${header}
        DEPENDS loops/body.py loops/generate.py loops/schedule.py loops/${family}.py
        COMMENT "Scheduling the ${family} loops" VERBATIM)
    list(APPEND loops ${header})
endforeach()

# One build serves v68 and later. Only kernels may use HVX: the rest also runs while the thread
# holds no HVX context.
hexagon_compile(objects FLAGS -mv68 -fPIC SOURCES
    skel.c
    ops/attention.c ops/elementwise.c ops/matmul.c ops/move.c ops/rows.c
    runtime/helpers.c runtime/load.c runtime/mappings.c runtime/pool.c runtime/power.c runtime/run.c)
hexagon_compile(objects FLAGS -mv68 -fPIC -mhvx -mhvx-length=128b -I${CMAKE_CURRENT_BINARY_DIR}
    DEPENDS ${loops} SOURCES
    kernels/attention.c kernels/attention_tiles.c kernels/attention_weights.c kernels/convert.c
    kernels/elementwise.c kernels/matmul.c kernels/normalize.c kernels/pack_rows.c
    kernels/pack_tiles.c)

# The firmware's loader wants a SysV hash table, and segments that each start on a 4 KiB page.
set(skel ${CMAKE_CURRENT_BINARY_DIR}/libhexlift_skel.so)
add_custom_command(OUTPUT ${skel}
    COMMAND ${HEXLIFT_LLD} -shared -Bsymbolic --hash-style=sysv -z max-page-size=4096
        -z separate-loadable-segments -z norelro --no-rosegment -soname libhexlift_skel.so
        ${objects} -o ${skel}
    DEPENDS ${objects} COMMENT "Linking the skel" VERBATIM)
add_custom_target(skel DEPENDS ${skel})
set(HEXLIFT_SKEL ${skel} PARENT_SCOPE)
