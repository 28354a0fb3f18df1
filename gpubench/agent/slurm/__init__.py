"""Starts supervisors on Slurm's compute nodes, and asks Slurm whether they still live.

The login node and a compute node share files and nothing else: no process ids, no loopback, and
perhaps no locks.
"""
