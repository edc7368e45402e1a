# Not linked to ONNX Runtime, which hands over a table of its functions.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(onnxruntime_providers_hexlift MODULE ${sources} ../../src/formats/qnn_targets.c)
target_include_directories(onnxruntime_providers_hexlift SYSTEM PRIVATE
    ${HEXLIFT_ONNXRUNTIME_INCLUDE})
target_link_libraries(onnxruntime_providers_hexlift PRIVATE
    frontend_common hexlift Threads::Threads m)
target_link_options(onnxruntime_providers_hexlift PRIVATE
    -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
