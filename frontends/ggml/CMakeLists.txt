include(plugin.cmake)

add_ggml_plugin(hexlift)
add_ggml_build(hl_ggml_first ${HEXLIFT_GGML_SOURCE} COMPLETE)
if(HEXLIFT_GGML_OLDER_SOURCE)
    add_ggml_build(hl_ggml_second ${HEXLIFT_GGML_OLDER_SOURCE})
    # Lint reads each file once.
    set_target_properties(hl_ggml_second PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
