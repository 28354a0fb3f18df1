default: local
hosts:
  local:                  # no `ssh`: this machine, in place
    require_gpu: false    # without a GPU, still build, and run what needs none
  # box:
  #   ssh: my-gpu-box     # whatever ssh accepts
  #   dir: ~/my-kernels
