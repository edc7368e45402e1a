# What any code that uses ExecuTorch's headers is compiled with.
add_library(executorch_headers INTERFACE)
target_include_directories(executorch_headers SYSTEM INTERFACE ${HEXLIFT_EXECUTORCH_INCLUDE}
    ${HEXLIFT_EXECUTORCH_INCLUDE}/executorch/runtime/core/portable_type/c10)
target_compile_definitions(executorch_headers INTERFACE C10_USING_CUSTOM_GENERATED_MACROS)
target_compile_features(executorch_headers INTERFACE cxx_std_17)

# The backend must name libexecutorch.so, but the app brings it. So an empty one stands in here.
file(CONFIGURE OUTPUT executorch_name.c CONTENT "typedef int nothing;\n")
add_library(executorch_name SHARED ${CMAKE_CURRENT_BINARY_DIR}/executorch_name.c)
set_target_properties(executorch_name PROPERTIES
    OUTPUT_NAME executorch LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/names)

add_library(executorch_backend_hexlift SHARED backend.cpp)
set_target_properties(executorch_backend_hexlift PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
# Without its log and type information, it needs nothing that a build of ExecuTorch may leave out.
target_compile_definitions(executorch_backend_hexlift PRIVATE ET_LOG_ENABLED=0)
target_compile_options(executorch_backend_hexlift PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(executorch_backend_hexlift PRIVATE executorch_headers hexlift)
# Linked as a target, the stand-in would get into the search path of the programs below.
add_dependencies(executorch_backend_hexlift executorch_name)
target_link_options(executorch_backend_hexlift PRIVATE
    -Wl,--push-state,--no-as-needed $<TARGET_FILE:executorch_name> -Wl,--pop-state
    -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
# The NDK forbids undefined symbols, and ExecuTorch's are that until the app loads it.
string(REPLACE -Wl,--no-undefined "" CMAKE_SHARED_LINKER_FLAGS "${CMAKE_SHARED_LINKER_FLAGS}")

install(TARGETS executorch_backend_hexlift LIBRARY DESTINATION lib)
install(FILES backend.cpp DESTINATION share/hexlift/executorch)

# add_executorch_app(NAME SOURCE): a program on the libraries that ExecuTorch's wheel has beside its
# headers. It calls neither the backend nor the CPU's kernels, which register themselves.
function(add_executorch_app name source)
    add_executable(${name} ${ARGN} ${source})
    cmake_path(REPLACE_FILENAME HEXLIFT_EXECUTORCH_INCLUDE lib OUTPUT_VARIABLE libraries)
    target_link_directories(${name} PRIVATE ${libraries})
    target_link_libraries(${name} PRIVATE executorch_headers -Wl,--no-as-needed
        executorch executorch_kernels_optimized executorch_backend_hexlift)
endfunction()

add_executorch_app(example_executorch ../../examples/executorch/classify.cpp EXCLUDE_FROM_ALL)
target_link_libraries(example_executorch PRIVATE stb)
