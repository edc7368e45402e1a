# The plugin is entry.c, and a build of all the other sources for each release of ggml.

# It is not linked to ggml: it uses the one that the host program has loaded.
function(add_ggml_plugin hexlift_library)
    add_library(ggml-hexlift MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/entry.c)
    target_link_libraries(ggml-hexlift PRIVATE ${hexlift_library} Threads::Threads m)
    target_link_options(ggml-hexlift PRIVATE -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
endfunction()

# `name` is one of those in build.h. A COMPLETE ggml must have every op and type that the sources
# name, so that a misspelt one is an error.
function(add_ggml_build name ggml)
    cmake_parse_arguments(PARSE_ARGV 2 IS COMPLETE "" "")
    set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    set(out ${CMAKE_CURRENT_BINARY_DIR}/${name})
    file(GLOB sources CONFIGURE_DEPENDS ${here}/*.[ch] ${here}/ops/*.[ch])
    list(REMOVE_ITEM sources ${here}/entry.c)
    set(headers ${ggml}/include/ggml.h ${ggml}/include/ggml-backend.h ${ggml}/src/ggml-impl.h)
    add_custom_command(OUTPUT ${out}/surveyed BYPRODUCTS ${out}/ggml_release.h
        COMMAND ${CMAKE_COMMAND} -DGGML=${ggml} "-DHEADERS=${headers}" "-DSOURCES=${sources}"
            -DCOMPLETE=${IS_COMPLETE} -DOUTPUT=${out}/ggml_release.h -P ${here}/survey.cmake
        COMMAND ${CMAKE_COMMAND} -E touch ${out}/surveyed
        DEPENDS ${here}/survey.cmake ${ggml}/CMakeLists.txt ${headers} ${sources}
        COMMENT "Surveying ${ggml}" VERBATIM)

    add_library(${name} OBJECT ${sources} ${out}/surveyed)
    target_include_directories(${name} SYSTEM PRIVATE ${ggml}/include ${ggml}/src)
    target_include_directories(${name} PRIVATE ${out})
    target_compile_definitions(${name} PRIVATE HL_GGML_BUILD=${name})
    if(NOT IS_COMPLETE)
        target_compile_options(${name} PRIVATE -Wno-switch) # The stand-ins are in no enum.
    endif()

    # The builds have the same symbols, so each keeps all but one to itself. Their imports are weak,
    # so that the plugin loads into a ggml that lacks some, if only to say that it is untested.
    add_custom_command(OUTPUT ${out}/build.o
        COMMAND ${CMAKE_LINKER} -r -o ${out}/build.o $<TARGET_OBJECTS:${name}>
        COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=${name} --weaken-symbol=ggml_*
            ${out}/build.o
        DEPENDS ${name} $<TARGET_OBJECTS:${name}>
        COMMENT "Joining ${name}" COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(ggml-hexlift PRIVATE ${out}/build.o)
endfunction()
