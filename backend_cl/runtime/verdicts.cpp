#include "runtime/verdicts.hpp"

#include <nlohmann/json.hpp>

#include "os.hpp"
#include "runtime/embedded.hpp"
#include "text.hpp"

namespace tandem::opencl {
namespace {

constexpr std::uintmax_t most_verdict_bytes = 256 << 10;

bool is_first_contact_off() {
    const std::string setting = lower_case(os::environment("TANDEM_FIRST_CONTACT"));
    require(setting.empty() || setting == "on" || setting == "off",
            "TANDEM_FIRST_CONTACT must be on or off, not \"{}\"", printable(setting));
    return setting == "off";
}

}  // namespace

Verdicts::Verdicts(const std::filesystem::path& folder, const std::string& device_key)
    : disk_(folder, most_verdict_bytes),
      key_(fmt::format("{}\n{}\n", device_key, embedded_digest())),
      trusts_(is_first_contact_off()) {}

Verdicts::Inquiry& Verdicts::inquiry_into(const std::string& subject) {
    const std::scoped_lock lock(mutex_);
    return inquiries_[subject];
}

std::optional<DeviceVerdict> Verdicts::known(Kind kind, const std::string& subject) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = looked_up_.try_emplace(subject);
    if (const auto text = is_new && !trusts_ ? disk_.load(key_ + subject) : std::nullopt) {
        const auto stored = nlohmann::json::parse(*text);
        entry->second = {kind, subject, stored.at(0), stored.at(1), stored.at(2)};
    }
    return entry->second;
}

void Verdicts::record(const DeviceVerdict& verdict, bool is_lasting) {
    if (is_lasting) {
        const nlohmann::json stored{verdict.passed, printable(verdict.detail), verdict.gflop_per_s};
        disk_.store(key_ + verdict.subject, stored.dump());
    }
    const std::scoped_lock lock(mutex_);
    looked_up_[verdict.subject] = verdict;
}

DeviceVerdict Verdicts::of(Kind kind, const std::string& subject,
                           const std::function<DeviceVerdict()>& find) {
    if (trusts_) {
        return {kind, subject, true};
    }
    Inquiry& inquiry = inquiry_into(subject);
    const std::scoped_lock lock(inquiry.finding);
    if (std::optional<DeviceVerdict> verdict = known(kind, subject)) {
        return *std::move(verdict);
    }
    DeviceVerdict verdict;
    bool is_lasting = true;
    try {
        inquiry.is_under_way = true;
        verdict = find();
        inquiry.is_under_way = false;
    } catch (const Error& error) {
        inquiry.is_under_way = false;
        if (error.code() == ErrorCode::out_of_memory) {
            throw;
        }
        verdict.detail = error.what();
        is_lasting = false;
    }
    verdict.kind = kind;
    verdict.subject = subject;
    record(verdict, is_lasting);
    return verdict;
}

bool Verdicts::works(const std::string& form, const std::function<bool()>& probe) {
    return of(Kind::probe, form, [&] { return DeviceVerdict{.passed = probe()}; }).passed;
}

void Verdicts::require_working(const std::string& form, const std::function<bool()>& probe) {
    if (!works(form, probe)) {
        fail(ErrorCode::unsupported, "{} fails its probe on this device and driver", form);
    }
}

std::vector<DeviceVerdict> Verdicts::all() const {
    const std::scoped_lock lock(mutex_);
    std::vector<DeviceVerdict> verdicts;
    for (const auto& [subject, verdict] : looked_up_) {
        if (verdict) {
            verdicts.push_back(*verdict);
        }
    }
    return verdicts;
}

}  // namespace tandem::opencl
