"""What a target's `make` has left: the programs that its entries name, and their kernels."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from gpubench.agent.build.builder import Product
from gpubench.agent.jobs.supervisor import Job
from gpubench.contract.build import Kernel, Target
from gpubench.contract.errors import HostError
from gpubench.contract.manifest import Manifest


def products_of(job: Job, target: Target, manifest: Manifest) -> dict[str, Product]:
    """Each is named after its file, or after its whole path if two files share a name."""
    named = {os.path.normpath(each.path) for each in target.tests + target.benches if each.path}
    paths = [
        path
        for path in sorted(named.difference(manifest))
        if not path.startswith(("/", "../")) and (job.site.mirror / path).is_file()
    ]
    uses = Counter(map(os.path.basename, paths))
    names = (path if uses[os.path.basename(path)] > 1 else os.path.basename(path) for path in paths)
    return {
        f"{target.name}/{name}": Product(job.site.mirror / path, uses_harness=False)
        for name, path in zip(names, paths)
    }


def kernels_in(job: Job, products: Iterable[Product]) -> tuple[Kernel, ...]:
    """From the files themselves: what an incremental build prints covers only a part of them."""
    from gpubench.agent.binaries.demangle import with_short_names
    from gpubench.agent.binaries.device_code import code_in, resources
    from gpubench.agent.binaries.span import Unreadable

    with suppress(HostError, OSError, Unreadable):  # the build has succeeded all the same
        cubins = code_in([product.path for product in products], "cubin", job.site, job.env)
        kernels = sorted({kernel for cubin in cubins for kernel in resources(*cubin)})
        return with_short_names(kernels, job.env)
    return ()
