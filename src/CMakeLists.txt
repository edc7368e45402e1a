# The objects are a library of their own, so that tests can reach what libhexlift hides.
add_library(hexlift_objects OBJECT
    base/array.c base/config.c base/error.c base/files.c base/hash.c base/json.c base/log.c
    base/options.c
    device/channel.c device/chips.c device/driver.c device/skel.c
    graph/aliases.c graph/build.c graph/graph.c graph/op.c graph/shape.c
    graph/ops/elementwise.c graph/ops/move.c graph/ops/normalize.c graph/ops/products.c
    rewrite/fuse.c rewrite/prune.c rewrite/rewrite.c rewrite/share.c
    routes/hvx/accept.c routes/hvx/emit.c routes/hvx/executable.c routes/hvx/hvx.c
    routes/hvx/lower.c routes/hvx/lower_compute.c routes/hvx/repack.c routes/hvx/schedule.c
    routes/hvx/session.c routes/hvx/storage.c
    routes/reference/reference.c
    runtime/backend.c runtime/buffer.c runtime/plan.c runtime/report.c)
target_compile_definitions(hexlift_objects PRIVATE
    HL_VERSION="${PROJECT_VERSION}" HL_SKEL_FILE="${HEXLIFT_SKEL}")
target_link_libraries(hexlift_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
set_source_files_properties(device/skel.c PROPERTIES OBJECT_DEPENDS ${HEXLIFT_SKEL})
add_dependencies(hexlift_objects skel)

# Never unloaded: a thread that waits on a dead DSP may outlive its backend.
add_library(hexlift SHARED)
target_link_libraries(hexlift PRIVATE hexlift_objects)
target_link_options(hexlift PRIVATE -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
