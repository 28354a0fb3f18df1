"""Gives a file's content a second name, as cheaply as the file system allows."""

import os
import shutil
from pathlib import Path
from typing import Union


def link_or_copy(source: Union[str, Path], target: Union[str, Path]) -> None:
    """Some file systems have no hard links, and the others limit their number."""
    try:
        os.link(source, target)
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError:
        shutil.copy2(source, target)
