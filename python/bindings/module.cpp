#include "bindings.hpp"

using namespace tandem::python;

namespace {

void raise_in_python(const std::exception_ptr& thrown, void*) {
    try {
        std::rethrow_exception(thrown);
    } catch (const tandem::Error& error) {
        const nb::object type = from_package("_errors", "BY_CODE")[static_cast<int>(error.code())];
        // A name from a file may be in any encoding.
        const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
        PyErr_SetObject(type.ptr(), message.ptr());
    }
}

}  // namespace

NB_MODULE(_core, module) {
    nb::set_leak_warnings(false);
    nb::register_exception_translator(raise_in_python);
    module.attr("_version") = TANDEM_VERSION;
    bind_device(module);
    bind_tensor(module);
    bind_operators(module);
    bind_model(module);
    bind_decoder(module);

    // It is made under its public name, so that it can be imported, and its functions pickled.
    auto image = nb::borrow<nb::module_>(PyImport_AddModule("tandem.image"));
    image.doc() = "Image operators, with OpenCV's conventions.";
    bind_image(image);
    bind_check(module);
}
