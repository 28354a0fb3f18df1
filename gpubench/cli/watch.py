"""`--watch`: runs a command again at each save."""

from typing import NoReturn

from gpubench.agent.errors import Error, Interrupted
from gpubench.cli import options
from gpubench.cli.fleet import Work
from gpubench.render import words
from gpubench.render.changes import draw_since
from gpubench.render.terminal import Terminal
from gpubench.results.record import Run
from gpubench.workflows.remote import choose_host, load_project
from gpubench.workflows.saves import saves, since


def watch(screen: Terminal, work: Work, host: str | None) -> NoReturn:
    """Until Ctrl-C. A failed round is shown, and the next save starts another."""
    project = load_project()
    host = choose_host(project, host).name  # a `sync` elsewhere must not move it
    previous: Run | None = None
    for paths in saves(project):
        if paths:
            screen.say(f"\n{words.some(paths)} changed", "bold")
        try:
            with options.connect(screen, host) as remote:
                answer = work(remote)
        except Error as error:
            screen.present({}, lambda nothing: (), error.problem)
        else:
            run: Run = answer.result.run
            if screen.present(*answer) == Interrupted.status:
                raise SystemExit(Interrupted.status)
            if previous:
                screen.present(since(previous, run), draw_since)
            if run.hosts[0].revisions[0].processes:  # it compiled, at least
                previous = run
        screen.say("watching for a save; Ctrl-C ends it", "dim")
    raise AssertionError("saves() does not end")
