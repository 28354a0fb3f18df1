import os
import struct

import pytest

from gpubench.agent.binaries import fatbin
from gpubench.agent.binaries.demangle import demangled
from gpubench.agent.binaries.images import cuda_for_ptx


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("plain.so", {89: "no", 90: "native", 100: "no", 120: "native", 121: "native"}),
        ("exact.o", {90: "native", 100: "native", 103: "no", 120: "no"}),
        ("family.o", {100: "no", 120: "native", 121: "native"}),
        ("ptx.o", {89: "no", 90: "jit", 120: "jit"}),
        ("lz4.o", {90: "native", 120: "no"}),  # its PTX is for 90a
        ("rdc.o", {90: "native", 120: "native"}),
        ("rdc.so", {90: "native", 120: "no"}),  # linked for one of its object's two targets
        ("unlinked.so", {90: "unknown"}),
        ("lto.o", {80: "no", 90: "unknown"}),
        ("mixed.a", {80: "no", 90: "native", 120: "partly"}),
        ("exact.cubin", {90: "native", 100: "no"}),
        ("family.cubin", {90: "no", 121: "native"}),
        ("hopper.fatbin", {90: "native", 120: "no"}),
        ("hopper.ptx", {80: "no", 120: "jit"}),
        ("host.so", {120: "host"}),
    ],
)
def test_code_runs_where_the_drivers_rules_say(built, examine, name, outcomes):
    data = built(name).read_bytes()
    assert {n: examine(data, f"sm_{n}").verdicts[0].outcome for n in outcomes} == outcomes


@pytest.mark.parametrize(
    ("name", "target"),
    [("family.o", "sm_120f"), ("family.cubin", "sm_120f"), ("exact.cubin", "sm_90a")],
)
def test_a_targets_suffix_is_listed(built, examine, name, target):
    assert examine(built(name).read_bytes()).machine_code == (target,)


def test_the_link_steps_empty_cubin_is_no_target(built, examine):
    data = built("plain.so").read_bytes()
    assert data.count(fatbin.MAGIC + b"\1\0") == 2
    library = examine(data, "sm_75")
    assert library.machine_code == ("sm_90", "sm_120")
    assert library.verdicts[0].outcome == "no"


def test_machine_code_from_a_newer_major_release_needs_a_newer_driver(built, examine):
    data = built("plain.so").read_bytes()
    major = int(examine(data).cuda.split(".")[0])
    assert examine(data, cuda=f"{major}.0").verdicts[0].outcome == "native"
    (verdict,) = examine(data, cuda=f"{major - 1}.8").verdicts
    assert verdict.outcome == "no"
    assert f"built with CUDA {major}." in verdict.reason


def with_ptx_version(data, major, minor):
    at = data.index(fatbin.MAGIC) + 16 + 24
    return data[:at] + struct.pack("<HH", minor, major) + data[at + 4 :]


@pytest.mark.parametrize(
    ("version", "driver", "outcome"),
    [((9, 1), "13.0", "no"), ((9, 1), "13.1", "jit"), ((9, 2), "13.10", "jit")],
)
def test_ptx_needs_a_driver_as_new_as_its_minor_release(built, examine, version, driver, outcome):
    data = with_ptx_version(built("ptx.o").read_bytes(), *version)
    assert examine(data, cuda=driver).verdicts[0].outcome == outcome


def test_ptx_of_a_language_to_come_is_unknown(built, examine):
    data = with_ptx_version(built("ptx.o").read_bytes(), 10, 0)
    assert examine(data, cuda="13.0").verdicts[0].outcome == "unknown"


def test_ptx_versions_follow_nvidias_table():
    table = {(7, 8): "11.8", (8, 0): "12.0", (8, 5): "12.5", (8, 7): "12.8", (8, 8): "12.9"}
    assert {version: cuda_for_ptx(version) for version in table} == table


def test_an_unknown_container_version_is_never_guessed_at(built, examine):
    data = built("plain.o").read_bytes().replace(fatbin.MAGIC + b"\1\0", fatbin.MAGIC + b"\2\0")
    library = examine(data)
    assert library.machine_code == ()
    assert library.verdicts[0][1:3] == ("unknown", "unknown container version 2")


def test_one_unknown_container_keeps_the_rest_from_passing(built, examine):
    before, _, after = built("mixed.so").read_bytes().rpartition(fatbin.MAGIC + b"\1\0")
    library = examine(before + fatbin.MAGIC + b"\2\0" + after, "sm_90")
    assert library.machine_code == ("sm_90", "sm_120")
    assert library.verdicts[0].outcome == "unknown"


def test_a_library_for_another_cpu_does_not_run(built, examine):
    (verdict,) = examine(built("plain.so").read_bytes(), cpu="riscv64").verdicts
    assert verdict.outcome == "no"
    assert "the host is riscv64" in verdict.reason


def test_names_are_demangled_without_binutils():
    long = "_ZN7cutlass13device_kernelI" + "5flash" * 200 + "EEvv"
    names = dict(
        demangled(["_ZN4demo5scaleILi4EEEvPf", "fill", long], {**os.environ, "PATH": "/0"})
    )
    assert names["_ZN4demo5scaleILi4EEEvPf"] == "void demo::scale<4>(float*)"
    assert names["fill"] == "fill"
    assert "cutlass::device_kernel<" in names[long]
