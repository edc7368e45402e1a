find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
foreach(family attention conv matmul)
    set(header ${CMAKE_CURRENT_BINARY_DIR}/${family}_loops.h)
    add_custom_command(OUTPUT ${header}
        COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/loops/generate.py ${family} ${header}
        DEPENDS loops/body.py loops/generate.py loops/schedule.py loops/${family}.py
        COMMENT "Scheduling the ${family} loops" VERBATIM)
    list(APPEND loops ${header})
endforeach()

# One build serves v68 and later. Only kernels may use HVX: the rest also runs while the thread
# holds no HVX context.
file(GLOB scalar_sources CONFIGURE_DEPENDS skel.c ops/*.c runtime/*.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
hexagon_compile(objects FLAGS -mv68 -fPIC SOURCES ${scalar_sources})
hexagon_compile(objects FLAGS -mv68 -fPIC -mhvx -mhvx-length=128b -I${CMAKE_CURRENT_BINARY_DIR}
    DEPENDS ${loops} SOURCES ${kernel_sources})

# The firmware's loader wants a SysV hash table, and segments that each start on a 4 KiB page.
set(skel ${CMAKE_CURRENT_BINARY_DIR}/libhexlift_skel.so)
add_custom_command(OUTPUT ${skel}
    COMMAND ${HEXLIFT_LLD} -shared -Bsymbolic --hash-style=sysv -z max-page-size=4096
        -z separate-loadable-segments -z norelro --no-rosegment -soname libhexlift_skel.so
        ${objects} -o ${skel}
    DEPENDS ${objects} COMMENT "Linking the skel" VERBATIM)
add_custom_target(skel DEPENDS ${skel})
set(HEXLIFT_SKEL ${skel} PARENT_SCOPE)
