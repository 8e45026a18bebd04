tandem_folder_layer(tandem_support tandem_os fmt::fmt)
