import math

from gpubench.agent.tuning.hangs import HangDetector


class Watched:
    def __init__(self):
        self.now = 0.0
        self.hangs = HangDetector(lambda: self.now)

    def after(self, seconds):
        self.now += seconds
        return self.hangs.overdue()


def calibrated():
    """On a program that takes 10 s to start, and then rests for a minute at a time."""
    program = Watched()
    program.hangs.begin("bench", math.inf)
    assert not program.after(10)
    program.hangs.heard(quiet_s=60)
    assert not program.after(60.5)
    program.hangs.passed()
    program.hangs.begin("bench", 60)
    return program


def test_neither_a_slow_start_nor_rests_lengthen_the_wait_for_a_hang():
    program = calibrated()
    assert not program.after(30)
    program.hangs.heard(quiet_s=600)
    assert not program.after(604)
    program.hangs.heard()
    assert not program.after(4.9)
    assert "no progress for 5 s" in program.after(0.2)


def test_a_program_that_never_reports_is_ended_too():
    assert calibrated().after(41)


def test_each_program_has_a_limit_of_its_own_and_a_timeout_lifts_it():
    program = calibrated()
    program.hangs.begin("test", 60)
    assert not program.after(59)
    assert program.after(2)
    program.hangs.begin("bench", None)
    assert not program.after(1e6)
