# The installed tree may be moved, as a wheel's is. Its parts find each other by relative path, so
# its folders have fixed names.
include(CMakePackageConfigHelpers)

target_include_directories(hexlift INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(hexlift_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS hexlift EXPORT hexlift LIBRARY DESTINATION lib)
install(TARGETS hexlift_cli RUNTIME DESTINATION bin)
install(DIRECTORY include/hexlift DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/hexlift)

foreach(plugin ggml-hexlift onnxruntime_providers_hexlift
        LiteRtCompilerPlugin_Hexlift LiteRtDispatch_Hexlift)
    if(TARGET ${plugin})
        set_target_properties(${plugin} PROPERTIES INSTALL_RPATH $ORIGIN)
        install(TARGETS ${plugin} LIBRARY DESTINATION lib)
    endif()
endforeach()

if(TARGET cdsprpc)
    install(TARGETS cdsprpc LIBRARY DESTINATION lib/hexlift)
    install(PROGRAMS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hexlift/dsp-loader DESTINATION lib/hexlift)
endif()

install(EXPORT hexlift NAMESPACE hexlift:: FILE hexlift-config.cmake DESTINATION lib/cmake/hexlift)
write_basic_package_version_file(hexlift-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hexlift-config-version.cmake DESTINATION lib/cmake/hexlift)

configure_file(cmake/hexlift.pc.in hexlift.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hexlift.pc DESTINATION lib/pkgconfig)
