# Kimi K2.6, on SGLang across eight 96 GB cards. Its checkpoint names its own quantization.
#   gpubench launch kimi-k2.6-sglang --set args.model-path=/models/…
#   gpubench ab kimi-k2.6-sglang --set args.model-path=/models/… --rounds 3
name: kimi
engine: sglang
gpus: [0, 1, 2, 3, 4, 5, 6, 7]
memory: 88GiB                 # on each card: mem-fraction-static of it, and a little more
args:
  model-path: /models/Kimi-K2.6
  served-model-name: kimi-k2.6
  trust-remote-code: true     # its tokenizer is code in the checkpoint
  tp-size: 8
  mem-fraction-static: 0.9
  context-length: 65536
  tool-call-parser: kimi_k2
  reasoning-parser: kimi_k2
  enable-metrics: true
  host: 127.0.0.1
port: 30000
ready: {timeout: 90m}
grace: 2m                     # SGLang finishes its requests before it exits

# `ab` compares these, which differ only in the plugin: see docs/guides/kernel-in-sglang.md.
variants:
  triton:
    args: &backends
      attention-backend: triton
      prefill-attention-backend: flashinfer
      speculative-attention-mode: decode    # drafts are verified by the first, not the second
  verify_attn:
    args: *backends
    kernels: [verify_attn]
    plugins: [kernels/sglang_plugin]
    must_log: [verify_attn serves]
