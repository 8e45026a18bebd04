file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tandem_layer(tandem_common ${sources})
target_include_directories(tandem_common PUBLIC include)
target_link_libraries(tandem_common PUBLIC fmt::fmt)
