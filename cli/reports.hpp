// Results as files for other programs and for browsers.
#pragma once

#include "json.hpp"
#include "options.hpp"

namespace tandem::cli {

/// Text that means only itself in XML and HTML, whatever bytes it has.
std::string escaped(const std::string& text);

struct JUnitCase {
    std::string name;
    double seconds = 0;
    std::string failure{};  ///< Empty if it passed.
    std::string skipped{};  ///< Why it was not run, if it was not.
};

std::string junit_of(const std::string& suite, const Device& device,
                     const std::vector<JUnitCase>& cases);

/// One page with no script and nothing to fetch.
std::string html_of(const CheckReport& report, const Device& device, const Options& options);

/// The step that adds the most to a 16-bit plan's drift, or null.
const CheckStep* largest_loss(const CheckReport& report);

/// Of a check in which nothing failed.
std::string verdict_of(const CheckReport& report);

}  // namespace tandem::cli
