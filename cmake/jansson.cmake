# Jansson from its source, linked into the command.
set(JANSSON_BUILD_DOCS OFF CACHE BOOL "")
set(JANSSON_EXAMPLES OFF CACHE BOOL "")
set(JANSSON_INSTALL OFF CACHE BOOL "")
set(JANSSON_WITHOUT_TESTS ON CACHE BOOL "")
set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # It asks for a release that CMake 4 has dropped.
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW) # Its symbols are hidden, as ours are.
add_subdirectory(${HEXLIFT_JANSSON_SOURCE} jansson EXCLUDE_FROM_ALL SYSTEM)
target_include_directories(jansson INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/jansson/include>)
set(JANSSON jansson)
