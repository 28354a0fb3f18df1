# A small model with Kimi's latent attention, on SGLang on one card, with and without verify_attn.
#   gpubench ab latent-sglang --set args.model-path=/models/… --rounds 3 \
#       --input-len 16384 --shared-prefix 16320 --concurrency 1,8
# See docs/guides/kernel-in-sglang.md.
name: latent
engine: sglang
gpus: [0]
args:
  model-path: /models/DeepSeek-V2-Lite-Chat
  attention-backend: triton
  prefill-attention-backend: flashinfer
  speculative-attention-mode: decode    # drafts are verified by the first, not the second
  context-length: 32768
  max-total-tokens: 262144              # with an fp8 cache, a prefill widens all of it
  cuda-graph-max-bs: 8
  disable-piecewise-cuda-graph: true    # which only speeds up prefill, and slows the start
  enable-metrics: true
  host: 127.0.0.1
port: 30000
ready: {timeout: 20m}

variants:
  triton: {}
  flashinfer:                           # it ignores the mask of a draft tree
    args:
      attention-backend: flashinfer
      disable-chunked-prefix-cache: true    # so that it prefills as the others do
  verify_attn:
    kernels: [verify_attn]
    plugins: [kernels/sglang_plugin]
    must_log: [verify_attn serves]
