#include "tuning/tuning_file.hpp"

#include <nlohmann/json.hpp>

#include "file_contents.hpp"

namespace tandem::opencl {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Choices = std::map<std::string, TunedChoice>;

constexpr const char* format_name = "tandem-tuning";
constexpr int format_version = 1;
constexpr std::array<std::string_view, 4> mode_names{"off", "rapid", "normal", "exhaustive"};

/// A value with its position in the document, for errors.
struct Cursor {
    const json& value;
    std::string place;

    void expect(bool holds, std::string_view what) const {
        if (!holds) {
            fail(ErrorCode::bad_file, "{} must be {}",
                 place.empty() ? "the document" : printable(place), what);
        }
    }

    Cursor operator[](const std::string& key) const {
        expect(value.is_object() && value.contains(key), fmt::format("an object with \"{}\"", key));
        return {value[key], fmt::format("{}[\"{}\"]", place, key)};
    }

    std::vector<std::string> keys() const {
        expect(value.is_object(), "an object");
        std::vector<std::string> names;
        for (const auto& item : value.items()) {
            names.push_back(item.key());
        }
        return names;
    }

    std::string text() const {
        expect(value.is_string(), "a string");
        return value;
    }

    int integer(int lowest, int highest) const {
        expect(value.is_number_integer() && value.get<double>() >= lowest &&
                   value.get<double>() <= highest,
               fmt::format("an integer from {} to {}", lowest, highest));
        return value;
    }
};

LaunchHints read_hints(const Cursor& at) {
    LaunchHints hints{.batch_size_modifier = at["batch_size_modifier"].integer(-31, 31)};
    const Cursor local = at["local"];
    local.expect(local.value.is_array() && local.value.size() == 3, "three sizes");
    for (size_t axis = 0; axis < 3; ++axis) {
        hints.local[axis] =
            Cursor{local.value[axis], fmt::format("{}[{}]", local.place, axis)}.integer(0, 1 << 16);
    }
    return hints;
}

TunedChoice read_choice(const Cursor& at) {
    const auto* mode = std::find(mode_names.begin() + 1, mode_names.end(), at["mode"].text());
    at["mode"].expect(mode != mode_names.end(), "rapid, normal or exhaustive");
    TunedChoice choice{static_cast<TuningMode>(mode - mode_names.begin()), at["variant"].text()};
    for (const std::string& kernel : at["launches"].keys()) {
        choice.launches[kernel] = read_hints(at["launches"][kernel]);
    }
    return choice;
}

/// Checks the whole document, so that no other device's damaged entries are written back either.
Choices read_choices(const json& document, const std::string& device_key) {
    const Cursor root{document, ""};
    root["format"].expect(root["format"].text() == format_name, fmt::format("\"{}\"", format_name));
    if (const int version = root["version"].integer(1, 1 << 30); version > format_version) {
        fail(ErrorCode::bad_file, "it has version {}, from a newer Tandem; this one reads {}",
             version, format_version);
    }
    Choices choices;
    for (const std::string& device : root["devices"].keys()) {
        const Cursor entries = root["devices"][device];
        for (const std::string& id : entries.keys()) {
            TunedChoice choice = read_choice(entries[id]);
            if (device == device_key) {
                choices[id] = std::move(choice);
            }
        }
    }
    return choices;
}

json read_document(const fs::path& path) {
    if (std::error_code unknown; !fs::exists(path, unknown)) {
        return {{"format", format_name}, {"version", format_version}, {"devices", json::object()}};
    }
    try {
        return json::parse(text_of(*contents_of(path)));
    } catch (const json::exception& error) {
        const std::string_view message =
            error.what();  // After its own code, it has the line and column.
        fail(ErrorCode::bad_file, "{}", printable(message.substr(message.find(' ') + 1)));
    }
}

json json_of(const TunedChoice& choice) {
    json launches = json::object();
    for (const auto& [kernel, hints] : choice.launches) {
        launches[kernel] = {{"local", hints.local},
                            {"batch_size_modifier", hints.batch_size_modifier}};
    }
    return {{"mode", mode_names[static_cast<int>(choice.mode)]},
            {"variant", choice.variant},
            {"launches", launches}};
}

std::string context_for(const fs::path& path) { return "the tuning file " + path_context(path); }

}  // namespace

TuningFile::TuningFile(fs::path path, std::string device_key)
    : path_(std::move(path)), device_key_(std::move(device_key)) {
    try {
        choices_ = in_context(context_for(path_),
                              [&] { return read_choices(read_document(path_), device_key_); });
    } catch (const Error& error) {
        damage_ = error;
    }
}

bool TuningFile::empty() const {
    const std::scoped_lock lock(mutex_);
    return choices_.empty();
}

std::optional<TunedChoice> TuningFile::find(const std::string& config_id) const {
    const std::scoped_lock lock(mutex_);
    const auto found = choices_.find(config_id);
    return found == choices_.end() ? std::nullopt : std::optional(found->second);
}

void TuningFile::store(const std::string& config_id, const TunedChoice& choice) {
    const std::scoped_lock lock(mutex_);
    choices_[config_id] = choice;
    if (path_.empty()) {
        return;
    }
    in_context(context_for(path_), [&] {
        // A link is followed, so that it is the file that is replaced and not the link.
        std::error_code ignored;
        const fs::path target = fs::weakly_canonical(fs::absolute(path_, ignored), ignored);
        fs::create_directories(target.parent_path(), ignored);
        const os::File between_processes(target.parent_path(), os::File::Mode::lock_folder);
        between_processes.lock();
        json document = read_document(target);
        const Choices stored = read_choices(document, device_key_);
        if (!stored.contains(config_id) || stored.at(config_id).mode <= choice.mode) {
            document["devices"][device_key_][config_id] = json_of(choice);
            write_file_atomically(
                target, {document.dump(1, ' ', false, json::error_handler_t::replace), "\n"});
        }
    });
}

}  // namespace tandem::opencl
