// with_onnxruntime libtandem_ort.so data/digits.onnx
// A program of ONNX Runtime's that reads a drawn digit. It includes and links nothing of Tandem's.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

constexpr std::string_view drawing =
    "..####.."
    ".....#.."
    ".....#.."
    "..#####."
    "...##..."
    "...#...."
    "...#...."
    "..##....";

Ort::SessionOptions with_tandem(Ort::Env& env, const std::filesystem::path& plugin) {
    const std::string name = "TandemExecutionProvider";
    env.RegisterExecutionProviderLibrary(name.c_str(), std::filesystem::absolute(plugin));
    std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
    std::erase_if(devices,
                  [&](const Ort::ConstEpDevice& device) { return device.EpName() != name; });
    const std::unordered_map<std::string, std::string> settings{{"device", "auto"}, {"check", "1"}};
    Ort::SessionOptions options;
    options.AppendExecutionProvider_V2(env, devices, settings);
    return options;
}

int main(int argc, char** argv) try {
    if (argc != 3) {
        throw std::invalid_argument("give the plugin and the model");
    }
    Ort::Env env;
    Ort::SessionOptions options = with_tandem(env, argv[1]);
    options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    Ort::Session session(env, std::filesystem::path(argv[2]).c_str(), options);

    std::vector<float> pixels;
    for (const char cell : drawing) {
        pixels.push_back(cell == '#' ? 1 : 0);
    }
    const std::int64_t shape[] = {1, 1, 8, 8};
    const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const auto image = Ort::Value::CreateTensor(host, pixels.data(), pixels.size(), shape, 4);
    const char* input = "images";
    const char* output = "logits";
    const auto results = session.Run(Ort::RunOptions(), &input, &image, 1, &output, 1);
    const auto* scores = results[0].GetTensorData<float>();
    std::cout << "It is a " << std::max_element(scores, scores + 10) - scores << ".\n";
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
