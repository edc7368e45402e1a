# In a folder of its own, where the system never finds it in the place of a real driver.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hexlift)

add_library(cdsprpc MODULE faults.c guest.c remote.c rpcmem.c)
target_link_libraries(cdsprpc PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cdsprpc PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})

# QEMU picks its CPU from the main program, and release 7.2 knows none above v67.
hexagon_compile(objects FLAGS -mv66 SOURCES
    loader/elf.c loader/firmware.c loader/linux.c loader/main.c loader/memory.c)
add_custom_command(OUTPUT ${folder}/dsp-loader
    COMMAND ${HEXLIFT_LLD} -static ${objects} -o ${folder}/dsp-loader
    DEPENDS ${objects} COMMENT "Linking the emulator's loader" VERBATIM)
add_custom_target(dsp_loader ALL DEPENDS ${folder}/dsp-loader)
