#include <algorithm>

#include "output.hpp"
#include "reports.hpp"

namespace tandem::cli {

std::string escaped(const std::string& text) {
    std::string result;
    for (std::string_view rest = text; !rest.empty();) {
        const bool special = std::string_view("<>&\"'\n").find(rest[0]) != std::string_view::npos;
        const bool forbidden = rest.starts_with("\ufffe") || rest.starts_with("\uffff");
        const size_t length = forbidden ? 1 : std::max<size_t>(printable_length(rest), 1);
        result += special ? fmt::format("&#{};", static_cast<int>(rest[0]))
                          : printable(rest.substr(0, length));
        rest.remove_prefix(length);
    }
    return result;
}

std::string junit_of(const std::string& suite, const Device& device,
                     const std::vector<JUnitCase>& cases) {
    const auto count = [&](std::string JUnitCase::* member) {
        return std::ranges::count_if(cases,
                                     [&](const JUnitCase& one) { return !(one.*member).empty(); });
    };
    std::string xml = fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}">
    <properties>
      <property name="device" value="{}"/>
      <property name="driver" value="{}"/>
    </properties>
)",
                                  escaped(suite), cases.size(), count(&JUnitCase::failure),
                                  count(&JUnitCase::skipped), escaped(describe(device)),
                                  escaped(device.info().driver));
    for (const JUnitCase& one : cases) {
        xml += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.6f}">)",
                           escaped(suite), escaped(one.name), one.seconds);
        if (!one.failure.empty()) {
            xml += fmt::format(R"(<failure message="{}">{}</failure>)",
                               escaped(one.failure.substr(0, one.failure.find('\n'))),
                               escaped(one.failure));
        } else if (!one.skipped.empty()) {
            xml += fmt::format(R"(<skipped message="{}"/>)", escaped(one.skipped));
        }
        xml += "</testcase>\n";
    }
    return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace tandem::cli
