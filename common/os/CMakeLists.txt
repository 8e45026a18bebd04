# All that Tandem asks of an operating system. The command links it too, so it needs no other layer.
tandem_layer(tandem_os $<IF:$<BOOL:${WIN32}>,windows.cpp,posix.cpp> atomic_file.cpp)
target_include_directories(tandem_os PUBLIC ../include)
