# build/python has the Python package in the shape of an installed one, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/hexlift)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)
file(CREATE_LINK ../../lib ${package}/lib SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
file(CONFIGURE OUTPUT ${package}-${PROJECT_VERSION}.dist-info/METADATA
    CONTENT "Metadata-Version: 2.1\nName: hexlift\nVersion: ${PROJECT_VERSION}\n")
add_custom_target(python_package ALL
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/python/hexlift ${package})
