# What Android needs besides the NDK's toolchain file.

target_link_options(hexlift_cli PRIVATE -Wl,-z,max-page-size=16384)

# Android's loader binds a library's imports only to the libraries that it names, and not to all
# that the app has loaded. An empty library gives the plugin that name; the app brings the real one.
if(TARGET ggml-hexlift)
    file(CONFIGURE OUTPUT ggml_name.c CONTENT "typedef int nothing;\n")
    add_library(ggml_name SHARED ${PROJECT_BINARY_DIR}/ggml_name.c)
    set_target_properties(ggml_name PROPERTIES
        OUTPUT_NAME ggml-base LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/names)
    target_link_libraries(ggml-hexlift PRIVATE -Wl,--no-as-needed ggml_name)
    set_target_properties(ggml-hexlift PROPERTIES SKIP_BUILD_RPATH ON)
endif()
