# The objects are a library of their own, so that tests can reach what libhexlift hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(HEXLIFT_ONNXRUNTIME_INCLUDE)
    list(FILTER sources EXCLUDE REGEX "/routes/qnn/ort/absent\\.c$")
else()
    list(FILTER sources EXCLUDE REGEX "/routes/qnn/ort/")
    list(APPEND sources routes/qnn/ort/absent.c)
endif()
add_library(hexlift_objects OBJECT ${sources})
target_include_directories(hexlift_objects SYSTEM PRIVATE ${HEXLIFT_ONNXRUNTIME_INCLUDE})
target_compile_definitions(hexlift_objects PRIVATE
    HL_VERSION="${PROJECT_VERSION}" HL_SKEL_FILE="${HEXLIFT_SKEL}")
target_link_libraries(hexlift_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
set_source_files_properties(device/skel.c PROPERTIES OBJECT_DEPENDS ${HEXLIFT_SKEL})
add_dependencies(hexlift_objects skel)

# Never unloaded: a thread that waits on a dead DSP may outlive its backend.
add_library(hexlift SHARED)
target_link_libraries(hexlift PRIVATE hexlift_objects)
target_link_options(hexlift PRIVATE -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
