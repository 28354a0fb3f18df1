"""The parts that tests and benchmarks stand on: an sshd, a slow link, nvidia-smi, a project."""
