#include "nvidia/ptx.hpp"

#include <algorithm>
#include <regex>

#include "fail.hpp"
#include "text.hpp"
#include "types.hpp"

namespace tandem::opencl::nvidia {
namespace {

/// Where kernels/nvidia_linked.cl has its wait, and where a kernel wants a copy of that.
constexpr std::string_view await_mark = "// await\n";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
    std::string result;
    size_t done = 0;
    for (size_t at = 0; (at = text.find(from, done)) != std::string::npos;
         done = at + from.size()) {
        result.append(text, done, at - done).append(to);
    }
    text = result.append(text, done);
}

size_t find_any(std::string_view text, std::initializer_list<std::string_view> words) {
    size_t first = std::string::npos;
    for (const std::string_view word : words) {
        first = std::min(first, text.find(word));
    }
    return first;
}

size_t next_multiple(size_t offset, size_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

/// A parameter or an array, such as ".shared .align 16 .b8 tile[64];".
struct Variable {
    explicit Variable(const std::string& line) {
        static const std::regex form(R"((?:\.align (\d+) )?\.[a-z](\d+) .*?([^ ,;\[]+))"
                                     R"((?:\[(\d+)\])?[,;]?$)");
        std::smatch parts;
        if (!std::regex_search(line, parts, form)) {
            fail(ErrorCode::unsupported, "the PTX has an unknown declaration, {}", line);
        }
        const auto number = [&](int i) { return parse_integer<size_t>(parts.str(i)); };
        name = parts.str(3);
        bytes = number(2).value_or(0) / 8 * number(4).value_or(1);
        alignment = number(1).value_or(bytes);
    }

    /// Puts it after `end`, and has a register of its name stand for its address.
    std::string place(const char* base, size_t& end) const {
        end = next_multiple(end, alignment) + bytes;
        return fmt::format(".reg .u64 {0}; add.u64 {0}, {1}, {2};\n", name, base, end - bytes);
    }

    std::string name;
    size_t bytes;
    size_t alignment;
};

/// What comes before the wait overlaps the launches that it waits for. So it goes where the kernel
/// asks, or else as late as all the work-items are known to come.
void place_await(std::string& text) {
    const size_t accesses = find_any(text, {".global", "\tbar.", "\tret;"});
    if (text.find(await_mark) > accesses) {
        replace_all(text, await_mark, "\n");
        const size_t end = find_any(text, {".global", "\tbar.", "\tret;", "bra", "$L", "// begin"});
        text.insert(text.rfind('\n', end) + 1, await_mark);
    }
}

}  // namespace

std::string for_sm_90a(std::string ptx) {
    constexpr std::string_view target = ".target sm_90";
    if (const size_t at = ptx.find(target);
        at != std::string::npos && ptx[at + target.size()] != 'a') {
        ptx.insert(at + target.size(), "a");
    }
    replace_all(ptx, "exit; //@", "");
    replace_all(ptx, "//@", "");
    return ptx;
}

std::string with_register_limit(std::string ptx, int registers) {
    if (const size_t at = ptx.find(".reqntid"); at != std::string::npos) {
        ptx.insert(at, fmt::format(".maxnreg {}\n", registers));
    }
    return ptx;
}

std::optional<PtxBlock> PtxBlock::of(std::string_view ptx) {
    const size_t entry = ptx.find(".entry");
    const size_t start = ptx.find("\n{", entry);
    const size_t end = ptx.find("\n}", start);
    if (end == std::string::npos || ptx.find(".func") != std::string::npos ||
        find_any(ptx, {"\n.const", "\n.global", "\n.shared"}) != std::string::npos) {
        return std::nullopt;
    }
    PtxBlock block;
    std::string body;
    for (const std::string& line : split(ptx.substr(start, end + 2 - start), "\n")) {
        body += line.starts_with("\t.shared") ? Variable(line).place("%memory", block.local_bytes)
                                              : line + '\n';
    }
    for (const std::string& line : split(ptx.substr(entry, start - entry), "\n")) {
        if (line.starts_with("\t.param")) {
            Variable parameter(line);
            const std::string& name = parameter.name;
            const bool is_read =
                find_any(body, {name + ']', name + '+', name + ';'}) != std::string::npos;
            parameter.bytes = is_read ? parameter.bytes : 0;
            parameter.alignment = is_read ? std::min<size_t>(parameter.alignment, 16) : 1;
            block.text += parameter.place("%arguments", block.argument_bytes);
            block.parameters.push_back({block.argument_bytes - parameter.bytes, parameter.bytes});
        }
    }

    // What earlier launches wrote is not constant, as a load that is not coherent assumes.
    for (const auto& [from, to] : {std::pair("ld.global.nc", "ld.global"),
                                   {"ld.param", "ld.shared"},
                                   {"bar.sync \t0;", "bar.sync %barrier, %items;"},
                                   {"%tid.x", "%item"},
                                   {"%ntid.x", "%items"},
                                   {"%ctaid.x", "%group"},
                                   {"%nctaid.x", "%groups"},
                                   {"%envreg0;", "0;"},
                                   {"%envreg3;", "0;"}}) {
        replace_all(body, from, to);
    }
    if (find_any(body, {"tid.", "ctaid.", "%envreg", "\tldu", "\texit", "barrier.", ".param"}) !=
        std::string::npos) {
        return std::nullopt;
    }
    place_await(body);
    replace_all(body, "\tret;", "\tbra RETURN;");
    block.text += body;
    return block;
}

std::string with_blocks(std::string linked,
                        std::span<const std::shared_ptr<const PtxBlock>> blocks) {
    constexpr std::string_view kernels_mark = "// kernels\n";
    const size_t start = linked.find(await_mark);
    const size_t end = linked.find(kernels_mark);
    if (end == std::string::npos || linked.rfind(await_mark) != start) {
        fail(ErrorCode::unsupported, "the driver's binary is not the PTX that was expected");
    }
    const std::string await = linked.substr(start, end - start);
    std::string dispatch;
    std::string kernels = "bra RETURN;\n";
    for (size_t i = 0; i < blocks.size(); ++i) {
        std::string text = blocks[i]->text;
        replace_all(text, "$L", fmt::format("$L{}", i));
        replace_all(text, "__local_depot", fmt::format("__local_depot{}_", i));
        replace_all(text, await_mark, await);
        dispatch += fmt::format("setp.eq.u32 %test, %kernel, {0}; @%test bra.uni KERNEL{0};\n", i);
        kernels += fmt::format("KERNEL{}: {{\n{}}}\n", i, text);
    }
    linked.insert(end, kernels + "RETURN:\n").insert(start, dispatch);
    return for_sm_90a(std::move(linked));
}

}  // namespace tandem::opencl::nvidia
