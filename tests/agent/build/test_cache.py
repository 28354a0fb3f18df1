"""Two laptops may take turns at one `dir`, each with its own version."""

from gpubench.agent.build.cache import Artifact, Cache, CacheEntry
from gpubench.contract.manifest import key_of


def test_the_releases_record_of_a_step_is_left_alone(tmp_path):
    """Its build crashes if that record leads to an entry of today's."""
    record = tmp_path / "last-built" / key_of("a.cu")
    record.parent.mkdir()
    record.write_text('{"key": "its/own"}')

    Cache(tmp_path).remember("a.cu", Artifact(tmp_path, CacheEntry({}, {}, ""), "of/today"))

    assert record.read_text() == '{"key": "its/own"}'
