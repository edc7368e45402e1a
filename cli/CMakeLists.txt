find_library(JANSSON jansson REQUIRED)

add_library(harness STATIC harness/cases.c harness/check.c harness/data.c harness/sweep.c)
target_link_libraries(harness PUBLIC m)

add_executable(hexlift_cli arguments.c bench.c exec.c main.c ops.c options.c report.c selftest.c)
target_link_libraries(hexlift_cli PRIVATE harness hexlift ${JANSSON})
set_target_properties(hexlift_cli PROPERTIES OUTPUT_NAME hexlift)
