default: local
hosts:
  local:                  # no `ssh`: this machine, in place
    require_gpu: false    # without a GPU, still build, and run what needs none
  ct200:
    ssh: ct200            # an alias: give it a Host entry in ~/.ssh/config
    arch: sm_120
