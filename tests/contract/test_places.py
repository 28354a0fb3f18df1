import pytest

from gpubench.contract.places import by_package, installed_path


@pytest.mark.parametrize(
    ("path", "installed", "named"),
    [
        ("/v/lib/python3.12/site-packages/sglang/srt/x.py", "sglang/srt/x.py", "sglang:srt/x.py"),
        ("/usr/lib/python3/dist-packages/a/site-packages/b/c.py", "b/c.py", "b:c.py"),
        ("/v/lib/python3.12/site-packages/six.py", "six.py", ""),
        ("/src/my-site-packages/sglang/x.py", "", ""),
    ],
)
def test_an_installed_file_is_named_from_its_package(path, installed, named):
    assert (installed_path(path), by_package(path)) == (installed, named)
