# Neither is linked to LiteRT, which hands over a table of its functions, and finds them by name.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(dispatch|support)\\.c$")
add_library(litert_support OBJECT support.c)
add_library(LiteRtCompilerPlugin_Hexlift MODULE ${sources})
add_library(LiteRtDispatch_Hexlift MODULE dispatch.c)
# The rows of the op table leave out the fields that they do not need.
target_compile_options(LiteRtCompilerPlugin_Hexlift PRIVATE -Wno-missing-field-initializers)
foreach(library LiteRtCompilerPlugin_Hexlift LiteRtDispatch_Hexlift)
    target_link_libraries(${library} PRIVATE litert_support frontend_common hexlift m)
    target_link_options(${library} PRIVATE -Wl,-z,nodelete -Wl,-z,max-page-size=16384)
endforeach()
