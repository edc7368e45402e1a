find_library(JANSSON jansson REQUIRED)

file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.c)
add_library(harness STATIC ${harness_sources})
target_link_libraries(harness PUBLIC m)

add_executable(hexlift_cli arguments.c bench.c exec.c main.c ops.c options.c report.c selftest.c)
target_link_libraries(hexlift_cli PRIVATE harness hexlift ${JANSSON})
set_target_properties(hexlift_cli PROPERTIES OUTPUT_NAME hexlift)

if(HEXLIFT_ONNXRUNTIME_LIBRARY)
    file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    file(CREATE_LINK ${HEXLIFT_ONNXRUNTIME_LIBRARY}
        ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime.so SYMBOLIC)
endif()
