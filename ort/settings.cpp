#include "settings.hpp"

#include <charconv>

namespace tandem::ort {
namespace {

using Options = std::map<std::string, std::string>;

[[noreturn]] void refuse(const std::string& key, const std::string& value, const char* wanted) {
    throw Error(ErrorCode::invalid_argument,
                "Tandem's option " + key + " must be " + wanted + ", not \"" + value + "\"");
}

/// They arrive among the session's settings, with the provider's name in front.
Options options_in(const OrtSessionOptions* session) {
    constexpr std::string_view prefix = "ep.tandemexecutionprovider.";
    OrtKeyValuePairs* entries = nullptr;
    Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
    Options options{{"device", "auto"}, {"precision", "f32"}, {"threads", "0"}, {"check", "0"}};
    for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
        if (key.starts_with(prefix) &&
            options.insert_or_assign(key.substr(prefix.size()), value).second) {
            throw Error(ErrorCode::invalid_argument,
                        "Tandem has no option \"" + key.substr(prefix.size()) +
                            "\"; it has device, precision, threads and check");
        }
    }
    return options;
}

Precision precision_from(const std::string& word) {
    using enum Precision;
    const std::map<std::string, Precision> words{
        {"f32", f32}, {"tf32", tf32}, {"f16", f16}, {"bf16", bf16}};
    if (!words.contains(word)) {
        refuse("precision", word, "f32, tf32, f16 or bf16");
    }
    return words.at(word);
}

int threads_from(const std::string& word) {
    int threads = -1;
    const char* const end = word.data() + word.size();
    if (std::from_chars(word.data(), end, threads).ptr != end || threads < 0) {
        refuse("threads", word, "a whole number");
    }
    return threads;
}

bool check_from(const std::string& word) {
    const bool is_on = word == "1" || word == "true" || word == "True";
    if (!is_on && word != "0" && word != "false" && word != "False") {
        refuse("check", word, "1 or 0");
    }
    return is_on;
}

}  // namespace

ProviderSettings ProviderSettings::of(const OrtSessionOptions* session) {
    const Options options = options_in(session);
    const CompileOptions compile{.precision = precision_from(options.at("precision"))};
    const bool check = check_from(options.at("check"));
    const DeviceOptions opening{.threads = threads_from(options.at("threads"))};
    const Device device = Device::open(options.at("device"), opening);
    const bool is_cpu = device.info().kind == DeviceKind::cpu;
    return {device, is_cpu ? device : Device::open("cpu", opening), compile, check && !is_cpu};
}

}  // namespace tandem::ort
