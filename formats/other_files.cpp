#include "other_files.hpp"

#include "text.hpp"

namespace tandem {
namespace {

struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view kind;
    std::string_view advice{};
};

constexpr std::string_view web_page = "an HTML page";
constexpr std::string_view download_again = "; download the file itself, and not the page about it";

constexpr std::string_view convert_image = "; convert it to PNG or JPEG";

constexpr Signature signatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer", "; fetch the file with `git lfs pull`"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint or a .npz file",
     "; export or unpack it"},
    {0, "\x80\2\x8a\x0a", "a PyTorch checkpoint", "; export it"},
    {0, "\x1f\x8b", "a gzip archive", "; unpack it"},
    {0, "\x93NUMPY", "a .npy file"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {0, "BM", "a BMP image", convert_image},
    {0, "GIF8", "a GIF image", convert_image},
    {0, {"II*\0", 4}, "a TIFF image", convert_image},
    {0, {"II+\0", 4}, "a TIFF image", convert_image},
    {0, {"MM\0*", 4}, "a TIFF image", convert_image},
    {0, {"MM\0+", 4}, "a TIFF image", convert_image},
    {8, "WEBP", "a WebP image", convert_image},
    {4, "ftypavif", "an AVIF image", convert_image},
    {4, "ftyphei", "a HEIC image", convert_image},
    {4, "jP  ", "a JPEG 2000 image", convert_image},
    {0, "P5\n", "a PGM image", convert_image},
    {0, "P6\n", "a PPM image", convert_image},
    {8, "WAVE", "a WAV file"},
    {4, "ORTM", "an ONNX Runtime .ort file", "; use the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF file"},
    {4, "TFL3", "a LiteRT model"},
    {5, {"\0\0\0{\"", 5}, "a safetensors file"},
};

}  // namespace

void name_other_file(std::string_view contents, std::string_view wanted) {
    const auto refuse = [&](std::string_view kind, std::string_view advice) {
        if (kind != wanted) {
            fail(ErrorCode::bad_file, "it is {}, not {}{}", kind, wanted, advice);
        }
    };
    for (const auto& [offset, bytes, kind, advice] : signatures) {
        if (contents.substr(std::min(offset, contents.size())).starts_with(bytes)) {
            refuse(kind, advice);
        }
    }
    std::string start = lower_case(std::string(contents.substr(0, 256)));
    start.erase(0, start.find_first_not_of("\xef\xbb\xbf \t\r\n"));
    if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
        refuse(web_page, download_again);
    }
}

}  // namespace tandem
