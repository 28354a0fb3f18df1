# Prefill and decode on separate SGLang servers, four cards each, behind SGLang's router.
# The host's Python needs sglang-router and mooncake-transfer-engine too.
#   gpubench launch pd --set prefill,decode.args.model-path=/models/…
x-args: &args
  model-path: /models/model
  tp-size: 4
  disaggregation-bootstrap-port: 8998
  enable-metrics: true
x-env: &env                   # the cache moves over TCP; with RDMA cards, leave out the last three
  SGLANG_HOST_IP: 127.0.0.1
  MOONCAKE_PROTOCOL: tcp
  MC_FORCE_TCP: 1
  MC_TCP_BIND_ADDRESS: 127.0.0.1

servers:
  prefill:
    engine: sglang
    gpus: [0, 1, 2, 3]
    port: 30001
    args: {<<: *args, disaggregation-mode: prefill}
    env: *env
  decode:
    engine: sglang
    gpus: [4, 5, 6, 7]
    port: 30002
    args: {<<: *args, disaggregation-mode: decode}
    env: *env
  router:
    command: [python, -m, sglang_router.launch_router]
    gpus: []
    port: 30000
    args:
      pd-disaggregation: true
      prefill: ["http://127.0.0.1:30001", 8998]
      decode: http://127.0.0.1:30002
      host: 127.0.0.1
      port: 30000
      prometheus-host: 127.0.0.1
    ready: {http: /readiness} # it listens before it knows the other two
    after: [prefill, decode]
front: router
