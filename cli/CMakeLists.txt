if(NOT HEXLIFT_JANSSON_SOURCE)
    find_library(JANSSON jansson REQUIRED)
endif()

file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.c)
add_library(harness STATIC ${harness_sources})
target_link_libraries(harness PUBLIC m)

# libhexlift hides its file helpers and its readers, so they are compiled here too.
file(GLOB page_sources CONFIGURE_DEPENDS page/*.c)
add_executable(hexlift_cli arguments.c bench.c digests.c doctor.c exec.c machine.c main.c ops.c
    options.c progress.c report.c report_file.c selftest.c soc.c support.c ${page_sources} ../src/base/files.c)
target_sources(hexlift_cli PRIVATE inspect.c inspect/describe.c inspect/print.c
    ../src/formats/flatbuffer.c ../src/formats/qnn_spec.c)
target_link_libraries(hexlift_cli PRIVATE harness hexlift ${JANSSON})
set_target_properties(hexlift_cli PROPERTIES OUTPUT_NAME hexlift)

if(HEXLIFT_FILE_COMMANDS AND HEXLIFT_ONNXRUNTIME_INCLUDE)
    foreach(library exif spng stb turbojpeg zip)
        find_library(LIBRARY_${library} ${library} REQUIRED)
        target_link_libraries(hexlift_cli PRIVATE ${LIBRARY_${library}})
    endforeach()
    file(GLOB onnx_sources CONFIGURE_DEPENDS compare/*.c compile/*.c formats/*.c model/*.c onnx/*.c)
    target_sources(hexlift_cli PRIVATE compare.c compile.c explain.c placement.c run.c ${onnx_sources})
    file(GLOB check_sources CONFIGURE_DEPENDS apk/*.c check/*.c)
    target_sources(hexlift_cli PRIVATE check.c ${check_sources})
    target_include_directories(hexlift_cli SYSTEM PRIVATE ${HEXLIFT_ONNXRUNTIME_INCLUDE})
    target_compile_definitions(hexlift_cli PRIVATE HL_HAVE_ONNX)
    target_link_libraries(hexlift_cli PRIVATE ${CMAKE_DL_LIBS})
endif()

if(HEXLIFT_ONNXRUNTIME_LIBRARY)
    file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    file(CREATE_LINK ${HEXLIFT_ONNXRUNTIME_LIBRARY}
        ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime.so SYMBOLIC)
endif()
