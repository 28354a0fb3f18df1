"""The targets that a project seems to have, one function for each kind of project."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpubench.config.guessing.sources import Sources, folder_of, outermost, within
from gpubench.config.programs import has_main

_COMPILED = ("*.cu", "*.cpp", "*.cc")
_A_BENCH = re.compile(r"bench|perf|profil|timing", re.I)
# The keys of a bench that needs no `rows`, by a library that it links.
_KNOWN_BENCHES = {
    "nvbench::": {"format": "nvbench"},
    "benchmark::benchmark": {"format": "google-benchmark"},
    "gpubench::harness": {},
}
_NOT_IN_THE_TOOLKIT = {"cudnn", "nccl"}
_MOST_BENCHES = 3
_OPTION_THAT_IS_OFF = re.compile(r'(?i:option)\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF)?\s*\)')
_WANTED = re.compile(r"TEST|BENCH|CUDA$")
_NEGATIVE = re.compile(r"SKIP|DISABLE|NO_|WITHOUT")
_LOOP = re.compile(r"foreach\s*\(\s*(\w+)\s+(?:IN\s+ITEMS\s+)?([\w\s.-]+)\)(.*?)endforeach", re.S)
_FOR_OTHER_MACHINES = re.compile(r"win|msvc|vs20|mac|apple|android|arm|hip|rocm|sycl|cpu", re.I)
_COMPILES_KERNELS = re.compile(r"\bcpp_extension\b|^\s*(import|from) triton\b", re.M)


class Guess(NamedTuple):
    name: str
    found: str  # what it rests on
    keys: dict[str, Any]  # as in build.yaml
    benches: list[dict[str, Any]]  # entries that the user must check before they count


def guesses(sources: Sources) -> list[Guess]:
    extensions = sources.folders_with("setup.py", r"ext_modules|CUDAExtension")
    cmakes = sources.folders_with("CMakeLists.txt", r"^\s*project\s*\(")
    built = [_cmake(sources, folder) for folder in cmakes]
    built += [_extension(sources, folder) for folder in extensions]
    # A Makefile beside another build usually only calls it.
    others = [*cmakes, *extensions]
    makes = sources.folders_with("[Mm]akefile", r"nvcc")
    makes = [folder for folder in makes if not any(within(folder, other) for other in others)]
    built += [_make(sources, folder) for folder in makes]
    found = [*built, *_pytest(sources, extensions), *_standalone(sources, others, makes)]
    named: dict[str, Guess] = {}
    for guess in found or _scripts(sources):
        name = re.sub(r"[^\w.+-]+", "_", guess.name).strip("_.+-").lower() or "project"
        while name in named:
            name += "_"
        named[name] = guess._replace(name=name)
    return list(named.values())


def _name(sources: Sources, folder: str) -> str:
    return (sources.root / folder).resolve().name


def _inside(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _cmake(sources: Sources, folder: str) -> Guess:
    files = sources.named("CMakeLists.txt", below=folder)
    texts = {path: _unrolled(re.sub(r"#.*", "", sources.text(path))) for path in files}
    whole = "\n".join(texts.values())
    switches = (name for name in _OPTION_THAT_IS_OFF.findall(whole) if _WANTED.search(name))
    options = [
        *_preset(sources, folder),
        *(f"-D{name}=ON" for name in dict.fromkeys(switches) if not _NEGATIVE.search(name)),
    ]
    keys: dict[str, Any] = {
        "cmake": {"source": folder, **({"options": options} if options else {})}
    }
    programs = {
        name: [
            path
            for path in (_inside(folder_of(file), w) for w in rest.split())
            if path in sources.paths
        ]
        for file, text in texts.items()
        for name, rest in re.findall(r"(?i:add_executable)\s*\(\s*([\w.+-]+)\s([^)]*)", text)
    }
    unchecked = []
    for name in [name for name in programs if _A_BENCH.search(name)] or list(programs)[:1]:
        links = " ".join(
            re.findall(rf"target_link_libraries\s*\(\s*{re.escape(name)}\s[^)]*", whole)
        )
        entry = {"name": name, "program": name}
        if known := [more for sign, more in _KNOWN_BENCHES.items() if sign in links]:
            keys.setdefault("bench", []).append(entry | known[0])
        else:
            unchecked.append(entry | sources.rows_of(programs[name]))
    title = re.search(r"(?i:project)\s*\(\s*([\w.+-]+)", texts[_inside(folder, "CMakeLists.txt")])
    found = f"{_inside(folder, 'CMakeLists.txt')}: CMake builds it"
    has_tests = re.search(r"add_test|_tests\s*\(|enable_testing|include\s*\(\s*CTest", whole, re.I)
    found += ", and ctest runs its tests" if has_tests else ", and it seems to have no tests"
    found += f", with {' '.join(options)}" if options else ""
    return Guess(
        title[1] if title else _name(sources, folder), found, keys, unchecked[:_MOST_BENCHES]
    )


def _unrolled(text: str) -> str:
    """Each loop over names that are written out, as its body for each of them."""

    def bodies(loop: re.Match[str]) -> str:
        return "".join(loop[3].replace(f"${{{loop[1]}}}", item) for item in loop[2].split())

    return _LOOP.sub(bodies, text)


def _preset(sources: Sources, folder: str) -> list[str]:
    """One for a release, and of those one for CUDA. No figure should come from a debug build."""
    path = _inside(folder, "CMakePresets.json")
    try:
        presets = (
            json.loads(sources.text(path))["configurePresets"] if path in sources.paths else []
        )
        names = [each["name"] for each in presets if not each.get("hidden")]
    except (ValueError, LookupError, TypeError, AttributeError):  # CMake will say what is wrong
        return []
    names = [name for name in names if not _FOR_OTHER_MACHINES.search(name)]
    names = [name for name in names if re.search("release|default", name, re.I)]
    return [f"--preset={max(names, key=lambda name: 'cuda' in name.lower())}"] if names else []


def _makefile(sources: Sources, folder: str) -> str:
    return next(p for p in sources.named("[Mm]akefile", below=folder) if folder_of(p) == folder)


def _make(sources: Sources, folder: str) -> Guess:
    path = _makefile(sources, folder)
    text, inside = sources.text(path), [] if folder == "." else ["-C", folder]
    rules = re.findall(r"^([\w./-]+)\s*:(?!=)", text, re.M)
    keys: dict[str, Any] = {"make": " ".join(["make", *inside])}
    found = f"{path}: `make` builds it, for the architecture that it names itself"
    if rule := next((rule for rule in ("test", "check") if rule in rules), ""):
        keys["test"] = [{"program": "make", "args": [*inside, rule]}]
        found += f", and `make {rule}` tests it"
    timed = [p for p in sources.named(*_COMPILED, below=folder) if _A_BENCH.search(p)]
    linked = re.findall(r"\s-o\s+([\w./-]+)(?!\S)", text)
    linked += re.findall(r"^([\w./-]+)\s*:.*\n(?:\t.*\n)*?\t.*-o\s*\$@", text, re.M)
    programs = [name for name in [*filter(_A_BENCH.search, rules), *linked] if name[-2:] != ".o"]
    rows = sources.rows_of(timed or sources.named(*_COMPILED, below=folder))
    bench = {"program": _inside(folder, programs[0] if programs else "PROGRAM"), **rows}
    return Guess(_name(sources, folder), found, keys, [bench])


def _test_files(sources: Sources, folder: str) -> list[str]:
    files = sources.named("test_*.py", "*_test.py", below=folder)
    return [p for p in files if re.search(r"^\s*(async )?def test", sources.text(p), re.M)]


def _python_keys(files: Sequence[str]) -> dict[str, Any]:
    """A folder of tests is named whole. Elsewhere pytest would import files that are none."""
    places = (re.sub(r"^((?:.*?/)??tests?)/.*", r"\1", path) for path in files)
    return {"test": [{"pytest": outermost(places)}]} if files else {}


def _python_benches(sources: Sources, folder: str) -> list[dict[str, Any]]:
    scripts = sources.named("bench*.py", below=folder)[:1]
    return [{"program": path, **sources.rows_of([path])} for path in scripts]


def _extension(sources: Sources, folder: str) -> Guess:
    keys = {"extension": folder, **_python_keys(_test_files(sources, folder))}
    found = f"{_inside(folder, 'setup.py')}: an extension, built in place"
    found += " and tested by pytest" if "test" in keys else ""
    return Guess(_name(sources, folder), found, keys, _python_benches(sources, folder))


def _pytest(sources: Sources, extensions: Sequence[str]) -> Iterator[Guess]:
    files = [p for p in _test_files(sources, ".") if not any(within(p, e) for e in extensions)]
    if files:
        keys = _python_keys(files)
        # So that the project's own package is imported, and not a copy that is installed.
        packaged = any(path.count("/") == 2 for path in sources.named("__init__.py", below="src"))
        keys["env"] = {"PYTHONPATH": "src" if packaged else "."}
        found = f"{', '.join(keys['test'][0]['pytest'][:3])}: tests for pytest"
        yield Guess("python", found, keys, _python_benches(sources, "."))


def _scripts(sources: Sources) -> Iterator[Guess]:
    """For a project that has nothing but a script, which builds, tries and times its kernels."""
    for bench in _python_benches(sources, "."):
        if _COMPILES_KERNELS.search(sources.text(path := bench["program"])):
            found = f"{path}: a script that compiles its own kernels, a test by its exit status"
            yield Guess(_name(sources, "."), found, {"test": [path]}, [bench])


def _standalone(sources: Sources, others: Sequence[str], makes: Sequence[str]) -> Iterator[Guess]:
    def has_a_build(path: str) -> bool:
        texts = {
            each: sources.text(_makefile(sources, each)) for each in makes if within(path, each)
        }
        stem = re.escape(posixpath.basename(path).removesuffix(".cu"))
        return any(within(path, folder) for folder in others) or any(
            folder_of(path) == folder
            or re.search(rf"\b{stem}\.|{re.escape(folder_of(path))}/[*%]", text)
            for folder, text in texts.items()
        )

    loose = [path for path in sources.named("*.cu") if not has_a_build(path)]
    for folder in dict.fromkeys(folder_of(p) for p in loose if has_main(sources.root / p)):
        files = [path for path in loose if folder_of(path) == folder]
        programs = [path for path in files if has_main(sources.root / path)]
        included = {posixpath.basename(name) for name in sources.included_by(files)}
        shared = [p for p in files if p not in programs and posixpath.basename(p) not in included]
        # One that the toolkit lacks would keep the programs that do not need it from linking.
        needed = set.intersection(*(sources.libraries_of([path]) for path in programs))
        libraries = sorted(needed | (sources.libraries_of(files) - _NOT_IN_THE_TOOLKIT))
        pattern = _inside(folder, "*.cu")
        keys = {"sources": shared, "libs": libraries, "test": [pattern]}
        found = f"{pattern}: standalone programs ({len(programs)}), each a test by its exit status"
        bench = {"program": pattern, **sources.rows_of(programs)}
        yield Guess(_name(sources, folder), found, {k: v for k, v in keys.items() if v}, [bench])
