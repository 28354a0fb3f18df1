from gpubench import harness

harness.require_gpu()
