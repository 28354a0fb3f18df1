"""Files and Python packages on a test's host."""


def put(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def install(project, texts):
    """Puts files where the host's Python finds packages, and returns that folder."""
    site = project.home / "site"
    put(site, texts)
    project.hosts(env={"PYTHONPATH": str(site)})
    return site


def pulled(project):
    return project.root / ".gpubench/pulled/box"
