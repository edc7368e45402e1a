# Not linked to ggml: it uses the one that the host program has loaded.
file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c)
add_library(ggml-hexlift MODULE ${sources})
target_include_directories(ggml-hexlift SYSTEM PRIVATE
    ${HEXLIFT_GGML_SOURCE}/include ${HEXLIFT_GGML_SOURCE}/src)
target_link_libraries(ggml-hexlift PRIVATE hexlift Threads::Threads m)
target_link_options(ggml-hexlift PRIVATE -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
