#!/usr/bin/env python3
"""Compiles the kernels that the benchmarks' models would use on other vendors' GPUs.

The test driver poses as each GPU, and notes the programs that Tandem builds for it: once with every
race won, and once with the portable kernels alone. It fails if a GEMM, convolution, attention or
elementwise kernel spills or uses scratch memory.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple
from pathlib import Path

from gpu_compilers import ROOT, TARGETS, Usage, run_with

NETWORKS = ["resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0"]
NETWORKS += ["vit_b_16", "minilm", "resnet50_int8", "minilm_int8", "smollm"]
STRICT = re.compile(
    "gemm|gemv|convolution|depthwise|winograd|attention|projection|elementwise|loop"
)


def model_of(name: str, folder: Path) -> Path:
    path = folder / ("smollm/int4/model.onnx" if name == "smollm" else f"{name}.onnx")
    if not path.exists():
        import networks  # It takes seconds to import PyTorch.
        import smollm

        if name == "smollm":
            return smollm.built(folder / "smollm", "int4")
        exported = networks.export(name.removesuffix("_int8"), folder)
        return networks.quantized(exported) if name.endswith("_int8") else exported
    return path


def commands_for(name: str, arguments: argparse.Namespace) -> list[list[str]]:
    path = str(model_of(name, arguments.models))
    if name == "smollm":
        works = [["bench", path, "--prompt-tokens", "128", "--new-tokens", "1", "--runs", "1"]]
    else:
        sample = "128" if name.startswith("minilm") else "3x224x224"
        works = [["info", path, "--shape", f"{batch}x{sample}"] for batch in (1, 32)]
    precisions = ["f32"] if name.endswith("int8") else ["f32", "f16"]
    return [[*work, "--precision", precision] for work in works for precision in precisions]


def note_programs(target: str, folder: Path, arguments: argparse.Namespace) -> None:
    poses = [TARGETS[target].pose, TARGETS[target].pose + ";no_images"]
    for pose, units in zip(poses, ("", "off"), strict=True):
        settings = os.environ | {
            "TANDEM_OPENCL_LIBRARY": str(arguments.bin / "libfake_opencl.so"),
            "TANDEM_FIRST_CONTACT": "off",
            "TANDEM_TENSOR_CORES": units,
            "TANDEM_CACHE_DIR": os.devnull,
            "FAKE_CL": f"{pose};dump={folder}",
        }
        for name in arguments.networks:
            for command in commands_for(name, arguments):
                program = [arguments.bin / "tandem", *command, "--device", "opencl"]
                subprocess.run(program, env=settings, check=True, stdout=subprocess.DEVNULL)


def usages_of(target: str, programs: list[Path], arguments: argparse.Namespace) -> list[Usage]:
    """Each is kept by its source, since compiling them all takes many minutes."""
    kept = arguments.bin.parent / "kernel-report" / target
    kept.mkdir(parents=True, exist_ok=True)
    files = {p: kept / hashlib.sha1(p.read_bytes()).hexdigest() for p in programs}
    new = [program for program, file in files.items() if not file.exists()]

    def compile_some(some: list[Path]) -> None:
        for program, usage in zip(some, TARGETS[target].compile(some, arguments.bin), strict=True):
            files[program].with_suffix(".cl").write_bytes(program.read_bytes())
            files[program].write_text(json.dumps(asdict(usage)))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_some, [new[i : i + 16] for i in range(0, len(new), 16)]))
    return [Usage(**json.loads(file.read_text())) for file in files.values()]


def family_of(program: Path) -> str:
    """Its kernel, and what tells that one's forms apart."""
    source = program.read_text()
    macros = dict(re.findall(r"-D(\w+)=(\S+)", source.partition("\n")[0]))
    words = [re.findall(r"kernel void (\w+)", source)[-1]]
    if "TILE_M" in macros:
        words += ["packed"] * ("1" in (macros.get("HALF_PRODUCTS"), macros.get("DOT_PRODUCTS")))
        words += ["{TILE_M}x{TILE_N}/{ITEM_M}x{ITEM_N}".format(**macros), macros["A_KIND"]]
    return " ".join(words)


def with_mad(program: Path, folder: Path) -> Path:
    """The program as it would be if every `fma` in it were `mad`."""
    options, _, source = program.read_text().partition("\n")
    other = folder / f"mad_{program.name}"
    other.write_text(options + "\n" + re.sub(r"\bfma\b", "mad", source))
    return other


def report(target: str, arguments: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        note_programs(target, folder, arguments)
        programs = [p for p in folder.glob("*.cl") if re.search(arguments.kernels, family_of(p))]
        usages = dict(zip(programs, usages_of(target, programs, arguments), strict=True))
        families: dict[str, list[Usage]] = defaultdict(list)
        for program, usage in usages.items():
            families[family_of(program)].append(usage)
        gemms = [p for p in programs if family_of(p).startswith("gemm ") and "adreno" in target]
        shortest = usages_of(target, [with_mad(program, folder) for program in gemms], arguments)

    print(f"\n{target}, the most of each kernel's programs:\n")
    print("| Kernel | Programs | Lanes | Registers | Spilled | Scratch | Local | Instructions |")
    print("|---" * 8 + "|")
    for family, own in sorted(families.items()):
        most = [max(column) for column in zip(*map(astuple, own), strict=True)]
        print("| " + " | ".join(map(str, [family, len(own), *most])) + " |")
    if gemms:
        pairs = zip(gemms, shortest, strict=True)
        ratio = max(usages[gemm].instructions / least.instructions for gemm, least in pairs)
        print(f"\nA GEMM has at most {ratio:.2f} times the instructions that it would with `mad`.")
    strict = [usage for name, own in families.items() if STRICT.search(name) for usage in own]
    return not any(usage.spilled or usage.scratch for usage in strict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="*", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--networks", nargs="*", default=NETWORKS)
    parser.add_argument("--kernels", default="", help="only those that match this pattern")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models")
    arguments = parser.parse_args()
    arguments.bin = arguments.bin.resolve()
    run_with("compilers", "/usr/bin/clang-22", "--version")  # This unpacks them.
    if faulty := [target for target in arguments.targets if not report(target, arguments)]:
        raise SystemExit(f"Kernels spill or use scratch memory on {', '.join(faulty)}.")


if __name__ == "__main__":
    main()
