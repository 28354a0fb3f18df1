"""`gpubench inspect`, as a user runs it."""

import os
import shutil
import zipfile

import pytest


@pytest.fixture
def box(project):
    project.dir.mkdir()
    return project


def place(built, folder, names):
    for name, source in names.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(built(source), folder / name)


def outcomes(document):
    return {x["name"]: [v["outcome"] for v in x["verdicts"]] for x in document["libraries"]}


def test_a_packages_libraries_are_found_in_subfolders_without_importing_it(any_project, built):
    project, site = any_project, any_project.home / "site"
    place(built, site / "ops", {"deep/er/good.so": "plain.so", "sm90/bad.so": "exact.so"})
    (site / "ops/__init__.py").write_text(f"open({str(site / 'imported')!r}, 'w')")
    project.hosts(env={"PYTHONPATH": str(site)})
    project.smi.add()

    shown = project.run("inspect", "ops", expect=1).stdout.splitlines()

    assert "on sm_120, CUDA 13.0" in shown[0]
    assert " ".join(shown[2].split()[3:]) == "sm_90 sm_120 runs natively sm_120 machine code"
    assert shown[3].startswith("ops/sm90/bad.so")
    assert "sm_90a sm_100a does not run" in " ".join(shown[3].split())
    assert outcomes(project.json("inspect", "ops.deep")) == {"deep/er/good.so": ["native"]}
    assert not (site / "imported").exists()


def test_ptx_from_cuda_13_is_not_runnable_on_a_driver_for_12_8(box, built):
    place(built, box.dir, {"lib.so": "ptx.so"})
    box.smi.add()
    box.smi.set(driver="570.86.10", cuda="12.8")
    (library,) = box.json("inspect", "lib.so", expect=1)["libraries"]
    assert (library["machine_code"], library["ptx"]) == ([], ["compute_90"])
    assert library["verdicts"][0]["outcome"] == "no"
    assert "not 12.8 (error 222)" in library["verdicts"][0]["reason"]
    assert outcomes(box.json("inspect", "lib.so", "--cuda", "13.9")) == {"lib.so": ["jit"]}


def test_two_objects_give_partial_coverage_and_not_their_union(box, built):
    place(built, box.dir, {"lib.so": "mixed.so"})
    shown = box.run("inspect", "lib.so", "--arch", "sm_120", expect=1).stdout
    assert "partly" in shown
    assert "no code in 1 of 2 source files" in shown
    assert shown.endswith("in 1 kernel:\n  only_hopper(int*)\n")


def test_each_kind_of_card_in_the_host_gets_a_verdict(box, built):
    place(built, box.dir, {"lib.so": "exact.so"})
    for capability in ("9.0", "12.0", "12.0"):
        box.smi.add(compute_cap=capability)
    assert outcomes(box.json("inspect", "lib.so", expect=1)) == {"lib.so": ["native", "no"]}


def test_arch_needs_no_working_driver(box, built):
    place(built, box.dir, {"lib.so": "exact.so"})
    box.smi.fail()
    assert "mismatch" in box.run("inspect", "lib.so", expect=3).stderr
    assert outcomes(box.json("inspect", "lib.so", "--arch", "sm_90a")) == {"lib.so": ["native"]}


def test_a_host_that_should_have_a_gpu_is_not_guessed_at(box, built):
    place(built, box.dir, {"lib.so": "exact.so"})
    box.hosts(require_gpu=True)
    assert "--arch" in box.run("inspect", "lib.so", expect=3).stderr
    box.hosts(require_gpu=True, arch="sm_90")
    assert "the verdicts are for sm_90" in box.run("inspect", "lib.so").stderr


def test_bad_files_get_a_line_each_and_do_not_stop_the_rest(box, built):
    place(built, box.dir, {"z/good.so.1": "plain.so", "host": "host.so"})
    (box.dir / "cut.so").write_bytes(built("plain.so").read_bytes()[:9000])
    (box.dir / "lfs.so").write_text("version https://git-lfs.github.com/spec/v1\n")
    (box.dir / "libc.so").write_text("/* a linker script */\nGROUP ( libc.so.6 )\n")
    (box.dir / "cut.whl").write_bytes(b"PK\3\4")
    (box.dir / "notes.txt").write_text("no library")
    (box.dir / "gone.so").symlink_to("nowhere")
    (box.dir / "good.so").symlink_to("z/good.so.1")
    (box.dir / "loop").symlink_to(".")
    os.mkfifo(box.dir / "pipe.so")

    found = {x["name"]: x["verdicts"][0] for x in box.json("inspect", ".", expect=1)["libraries"]}

    assert {name: (v["outcome"], v["reason"].split(":")[0]) for name, v in found.items()} == {
        "cut.so": ("unknown", "truncated or damaged"),
        "cut.whl": ("unknown", "truncated or damaged"),
        "gone.so": ("unknown", "cannot be read"),
        "host": ("host", ""),
        "lfs.so": ("unknown", "foreign"),
        "libc.so": ("host", ""),
        "pipe.so": ("unknown", "cannot be read"),
        "z/good.so.1": ("native", "sm_120 machine code"),
    }
    assert "foreign" in box.run("inspect", "notes.txt", expect=1).stdout


def test_many_libraries_without_gpu_code_become_one_line(box, built):
    place(built, box.dir, {f"cpu{n}.so": "host.so" for n in range(6)} | {"gpu.so": "plain.so"})
    *_, row, rest = box.run("inspect", ".").stdout.splitlines()
    assert row.startswith("gpu.so")
    assert rest.startswith("6 libraries have no GPU code")


def test_a_wheel_is_read_without_installing_it(box, built):
    with zipfile.ZipFile(box.dir / "ops.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(built("mixed.so"), "ops/sub/ops.so")
        wheel.write(built("mixed.a"), "../lib/ops.a")
        wheel.writestr("ops/__init__.py", "")
    document = box.json("inspect", "ops.whl", expect=1)
    assert outcomes(document) == {"ops/sub/ops.so": ["partly"], "../lib/ops.a": ["partly"]}
    assert document["libraries"][1]["verdicts"][0]["lacking"] == ["only_hopper(int*)"]
    assert os.listdir(box.dir) == ["ops.whl"]


def test_symbol_says_which_library_holds_a_kernel_and_whether_it_runs(box, built):
    place(built, box.dir, {"mixed.so": "mixed.so", "host.so": "host.so"})

    def find(pattern, *more, expect=0):
        libraries = box.json("inspect", ".", "--symbol", pattern, *more, expect=expect)["libraries"]
        return {
            (x["name"], s["name"], s["kind"], *(v["outcome"] for v in s["verdicts"]))
            for x in libraries
            for s in x["symbols"]
        }

    assert find("demo::scale<*>") == {
        ("mixed.so", "void demo::scale<4>(float*)", "kernel", "native")
    }
    assert ("mixed.so", "only_hopper(int*)", "kernel", "no") in find("_Z11only", expect=1)
    assert find("on_the") == {("host.so", "on_the_cpu()", "exported")}
    assert find("launch_scale", expect=1) == {("mixed.so", "launch_scale(float*)", "exported")}
    assert find("nothing_like_it", expect=1) == set()
    assert find("DEMO::Scale<*>", "-i") == find("demo::scale<*>")
    assert "with -i" in box.run("inspect", ".", "--symbol", "DEMO", expect=1).stderr
    shown = box.run("inspect", ".", "--symbol", "hopper(", expect=1).stdout
    assert "kernel does not run only_hopper(int*)" in " ".join(shown.split())


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_what_compression_hides_is_read_by_whatever_the_host_has(
    box, built, cuobjdump, compression
):
    place(built, box.dir, {"lib.so": f"mixed-{compression}.so"})

    def lacking():
        (verdict,) = box.json("inspect", "lib.so", expect=1, env=env)["libraries"][0]["verdicts"]
        assert verdict["outcome"] == "partly"
        return verdict["lacking"], verdict["hidden"]

    env = {}
    assert lacking() == (["only_hopper(int*)"], "")

    shutil.copy(built("host.so"), box.bin / f"lib{compression}.so.1")  # one that cannot decompress
    env = {"LD_LIBRARY_PATH": str(box.bin)}
    box.stub("cuobjdump", "exit 1")
    names, hidden = lacking()
    assert not names
    assert hidden.startswith("compressed")

    (box.bin / "cuobjdump").unlink()
    (box.bin / "cuobjdump").symlink_to(cuobjdump)
    assert lacking() == (["only_hopper(int*)"], "")


def test_python_finds_packages_and_does_not_run_the_agent(ssh_project):
    result = ssh_project.run("inspect", "json", "--python", "/bin/true", expect=3)
    assert "/bin/true could not look for json" in result.stderr


def test_it_runs_on_python_3_9(ssh_project, built, python39):
    place(built, ssh_project.dir, {"lib.so": "mixed-zstd.so"})
    ssh_project.hosts(python=str(python39))
    assert "only_hopper(int*)" in ssh_project.run("inspect", "lib.so", expect=1).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["."], 1, "there is no library in ."),
        (["nopkg"], 1, "no package nopkg"),
        (["json:x.so"], 1, "'json:**/x.so'"),
        (["json:../os.py"], 2, "leaves the package"),
        (["json", "--python", "/no/python"], 3, "/no/python does not run"),
        ([".", "--arch", "120"], 2, "--arch must be"),
        ([".", "--cuda", "580"], 2, "such as 12.8"),
        ([""], 2, "cannot be empty"),
    ],
)
def test_a_bad_request_names_its_cause(box, arguments, status, text):
    assert text in box.run("inspect", *arguments, expect=status).stderr
