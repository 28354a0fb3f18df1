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
  cuda-graph-max-bs: 8
  disable-piecewise-cuda-graph: true    # which only speeds up prefill, and slows the start
  enable-metrics: true
  host: 127.0.0.1
port: 30000
ready: {timeout: 20m}

variants:
  triton: {}
  flashinfer: {args: {attention-backend: flashinfer}}    # it ignores the mask of a draft tree
  verify_attn:
    kernels: [verify_attn]
    plugins: [kernels/sglang_plugin]
    must_log: [verify_attn serves]
