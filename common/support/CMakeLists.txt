tandem_folder_layer(tandem_support fmt::fmt)
target_include_directories(tandem_support PUBLIC ../include)
