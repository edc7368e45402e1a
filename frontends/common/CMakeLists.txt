file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(frontend_common STATIC ${sources})
