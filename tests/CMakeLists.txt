# pytest runs these programs; see test_c.py.
find_library(CMOCKA cmocka REQUIRED)

# They link the objects of the library, so they stand where it does, beside the emulator.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/c c/*.c)
list(TRANSFORM suites REPLACE "\\.c$" "")
list(REMOVE_ITEM suites fixture ggml_faults)
add_library(fixture OBJECT c/fixture.c)
foreach(name ${suites})
    add_executable(test_${name} c/${name}.c)
    target_link_libraries(test_${name} PRIVATE fixture hexlift_objects harness ${CMOCKA})
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endforeach()
target_include_directories(test_qnn_stack SYSTEM PRIVATE ${HEXLIFT_ONNXRUNTIME_INCLUDE})

set(wrapped malloc calloc realloc aligned_alloc strdup strndup asprintf open_memstream pthread_create)
list(TRANSFORM wrapped PREPEND -Wl,--wrap=)
add_library(failing_malloc OBJECT helpers/failing_malloc.c)
target_link_options(failing_malloc INTERFACE ${wrapped})
target_link_libraries(test_faults PRIVATE failing_malloc)

# The rest work with this machine's programs.
if(CMAKE_CROSSCOMPILING)
    return()
endif()

add_executable(test_ggml_faults c/ggml_faults.c ../frontends/ggml/entry.c)
target_include_directories(test_ggml_faults SYSTEM PRIVATE ${HEXLIFT_GGML_SOURCE}/include)
target_link_directories(test_ggml_faults PRIVATE ${HEXLIFT_HOSTS})
target_link_libraries(test_ggml_faults PRIVATE
    hl_ggml_first fixture hexlift_objects failing_malloc harness ggml-base ${CMOCKA})
set_target_properties(test_ggml_faults PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

add_executable(run_on_host helpers/run_on_host.c)
target_link_libraries(run_on_host PRIVATE hexlift_objects)

# Users of llama.cpp's and ggml's own interfaces.
foreach(name ggml_growing ggml_ops ggml_outliers ggml_tied ggml_tied_table ggml_types
        llama_leaks llama_logits llama_logits_plain)
    string(REPLACE _plain "" source ${name})
    add_executable(${name} helpers/${source}.c)
    target_include_directories(${name} SYSTEM PRIVATE ${HEXLIFT_GGML_SOURCE}/include ${HEXLIFT_GGML_SOURCE}/../include)
    target_link_directories(${name} PRIVATE ${HEXLIFT_HOSTS})
    target_link_libraries(${name} PRIVATE llama ggml ggml-base m)
    target_compile_definitions(${name} PRIVATE HOSTS="${HEXLIFT_HOSTS}")
endforeach()

set(stand_ins fake_driver fake_system old_onnxruntime other_ggml seeded)
foreach(name ${stand_ins})
    add_library(${name} MODULE helpers/${name}.c)
endforeach()
set_target_properties(fake_driver PROPERTIES
    OUTPUT_NAME cdsprpc LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake_driver)
target_include_directories(old_onnxruntime SYSTEM PRIVATE ${HEXLIFT_ONNXRUNTIME_INCLUDE})
set_target_properties(old_onnxruntime PROPERTIES
    OUTPUT_NAME onnxruntime LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/old_onnxruntime)

# Programs with no sanitizers load the stand-ins, and QNN's compiler is several times slower on
# ASan's allocator.
foreach(name ${stand_ins} llama_logits_plain)
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all)
endforeach()

add_executable(example_matmul ../examples/matmul.c)
target_link_libraries(example_matmul PRIVATE hexlift)

add_executable(example_ggml_app ../examples/ggml_app.c)
target_include_directories(example_ggml_app SYSTEM PRIVATE ${HEXLIFT_GGML_SOURCE}/include)
target_link_directories(example_ggml_app PRIVATE ${HEXLIFT_HOSTS})
target_link_libraries(example_ggml_app PRIVATE ggml ggml-base)

find_library(LIBRARY_stb stb REQUIRED)
add_executable(example_classify ../examples/classify.c)
target_link_libraries(example_classify PRIVATE hexlift ${LIBRARY_stb})

add_executorch_app(executorch_app helpers/executorch_app.cpp)
add_dependencies(executorch_app example_executorch)
