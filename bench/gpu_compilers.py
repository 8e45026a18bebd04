"""Other vendors' OpenCL compilers, and what each says of a kernel. scripts/with-driver has them."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXTENSIONS = "cl_khr_fp16 cl_khr_integer_dot_product cl_khr_subgroup_shuffle"
DPAS = "cl_intel_required_subgroup_size cl_intel_subgroup_matrix_multiply_accumulate"


@dataclass
class Usage:
    """Registers are those of a work-item, in 32 bits. The three sizes are in bytes."""

    lanes: int
    registers: int
    spilled: int
    scratch: int
    local: int
    instructions: int


def run_with(driver: str, *command: str | Path, **settings: str) -> str:
    done = subprocess.run(
        [ROOT / "scripts/with-driver", driver, *command],
        env=os.environ | settings,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode != 0:
        raise SystemExit(f"{command} failed:\n{done.stdout[-3000:]}")
    return done.stdout


def number(pattern: str, text: str) -> int:
    """The first that follows the pattern, or 0."""
    found = re.search(pattern + r"\s*(\d+)", text)
    return int(found[1]) if found else 0


def options_of(program: Path) -> str:
    return program.read_text().partition("\n")[0].removeprefix("//").strip()


def by_ocloc(device: str, least_lanes: int) -> Callable[[list[Path], Path], list[Usage]]:
    """A thread is given all its registers, each as wide as the least sub-group."""

    def usage_of(program: Path, ocloc: str) -> Usage:
        with tempfile.TemporaryDirectory() as folder:
            command = ["compile", "-file", str(program), "-device", device, "-out_dir", folder]
            dumps = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": folder}
            run_with("compilers", ocloc, *command, "-options", options_of(program), **dumps)
            info = next(Path(folder).glob("*.bin")).read_bytes().decode(errors="replace")
            entries = info[info.index("kernels:") :].split("- name:")[1:]
            info = next(entry for entry in entries if "Intel_Symbol_Table" not in entry)
            lanes = number("simd_size:", info)
            listing = max(
                Path(folder).glob(f"*simd{lanes}*0001.asm"), key=os.path.getsize
            ).read_text()
        return Usage(
            lanes,
            number("grf_count:", info) * least_lanes // lanes,
            number("spill_size:", info),
            number("private_size:", info),
            number("slm_size:", info),
            number(r"instCount", listing),
        )

    def usages(programs: list[Path], _: Path) -> list[Usage]:
        drivers = Path(os.environ.get("TANDEM_DRIVERS", ROOT / "build/drivers"))
        ocloc = next((drivers / "sid/usr/bin").glob("ocloc-*"))
        return [usage_of(program, f"/usr/bin/{ocloc.name}") for program in programs]

    return usages


def by_clang(programs: list[Path], _: Path) -> list[Usage]:
    """As AMD's own driver does, with ROCm's libraries."""
    clang = ["/usr/bin/clang-22", "-x", "cl", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-O3"]
    clang += ["--rocm-device-lib-path=/usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode", "-S", "-o-"]
    usages = []
    for program in programs:
        listing = run_with("compilers", *clang, *options_of(program).split(), program)
        name = re.findall(r"\.amdhsa_kernel (\w+)", listing)[0]
        code = listing.partition(f"\n{name}:")[2].partition(".amdhsa_kernel")[0]
        usages.append(
            Usage(
                number(r"\.wavefront_size:", listing),
                number(r"\.vgpr_count:", listing),
                4 * number(r"\.vgpr_spill_count:", listing),
                number(r"\.private_segment_fixed_size:", listing),
                number(r"\.group_segment_fixed_size:", listing),
                len(re.findall(r"^\t[a-z]", code, re.MULTILINE)),
            )
        )
    return usages


def by_freedreno(programs: list[Path], built: Path) -> list[Usage]:
    """Mesa's compiler for Adreno. It prints its own shaders too, so a program's is the last."""
    settings = {"IR3_SHADER_DEBUG": "cs", "MESA_SHADER_CACHE_DISABLE": "true"}
    log = run_with("adreno", built / "build_programs", *programs, **settings)
    usages = []
    for part in log.split("\nfile ")[1:]:
        shader = part.rpartition("shader: MESA_SHADER")[2]
        scratch = number("\nMESA: info: scratch:", shader)
        halves, fulls = map(int, re.findall(r"(\d+) half, (\d+) full", shader)[0])
        usages.append(
            Usage(
                64 * (1 + int(re.findall(r"(\d+) double_threadsize", shader)[0])),
                max(4 * fulls, 2 * halves),
                0 if scratch else number("\nprivate", shader),
                scratch,
                number(r"\nprivate \d+ local", shader),
                number(r"; CL prog \S+", shader),
            )
        )
    return usages


@dataclass
class Target:
    pose: str  # What the test driver says of the device.
    compile: Callable[[list[Path], Path], list[Usage]]


def intel(name: str, units: int, lanes: int, device: str) -> Target:
    pose = f"name=Intel(R) Arc(TM) {name};vendor=Intel;units={units};sub_group={lanes}"
    return Target(
        f"{pose};extensions={EXTENSIONS} {DPAS};local_bytes=65536", by_ocloc(device, lanes)
    )


TARGETS = {
    "arc-a770": intel("A770", 512, 8, "acm-g10"),
    "arc-b580": intel("B580", 160, 16, "bmg-g21"),
    "rdna3": Target(
        "name=gfx1100;vendor=AMD;version=OpenCL 2.0;units=48;extensions=cl_khr_fp16;"
        "local_bytes=65536;max_group=256",
        by_clang,
    ),
    "adreno-740": Target(
        f"platform=rusticl;name=FD740;vendor=Qualcomm;units=6;extensions={EXTENSIONS};local_bytes=32768",
        by_freedreno,
    ),
}
