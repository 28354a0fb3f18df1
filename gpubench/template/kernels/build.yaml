# A folder in kernels/ is a target without being named here.
targets:
  saxpy:
    tune: {THREADS: [128, 256, 512], VECTORS: [1, 2]}  # what `gpubench tune saxpy` tries
