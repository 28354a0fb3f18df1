# GLM-5 with NVFP4 weights, on SGLang across eight 96 GB Blackwell cards.
#   gpubench launch glm5-sglang --set args.model-path=/models/… --variant cutlass_mla
name: glm5
engine: sglang
gpus: [0, 1, 2, 3, 4, 5, 6, 7]
memory: 82GiB                 # on each card: mem-fraction-static of it, and a little more
args:
  model-path: /models/GLM-5-NVFP4
  served-model-name: glm-5
  quantization: modelopt_fp4
  tp-size: 8
  attention-backend: flashinfer
  kv-cache-dtype: bf16
  mem-fraction-static: 0.85
  tool-call-parser: glm47
  reasoning-parser: glm45
  enable-metrics: true
  host: 127.0.0.1
port: 30000
ready: {timeout: 90m}
grace: 2m                     # SGLang finishes its requests before it exits

# `gpubench ab glm5-sglang` compares these. Which of them have code for your cards depends on
# the SGLang build: see `gpubench inspect sgl_kernel`.
variants:
  flashinfer: {args: {attention-backend: flashinfer}}
  cutlass_mla: {args: {attention-backend: cutlass_mla}}    # SGLang 0.5 has it, 1.0 does not
  triton: {args: {attention-backend: triton}}
  sparse: {args: {attention-backend: null}}    # SGLang's own choice: the model's sparse attention
