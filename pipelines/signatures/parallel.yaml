# Devices, parallel sizes and the traffic between ranks. docs/diagnose.md describes the format.

more-ranks-than-devices:
  rule: device-count
  says:
    "DP adjusted local rank {} is out of bounds": vllm_omni
    device layout is inconsistent: vllm_omni >=0.28
    device id(s) but the strategy world size is: vllm_omni >=0.26
    "device(s) based on parallel_config, but": vllm_omni
    is out of bounds for assigned_physical_gpu_ids: vllm_omni
    exceeds assigned_physical_gpu_ids count: vllm_omni
    must be less than or equal to the number of visible devices: vllm_omni <0.24
    is larger than the number of available GPUs: vllm
    "id(s); need either": vllm_omni
    invalid device ordinal: CUDA
  example: "AssertionError: DP adjusted local rank 1 is out of bounds for 1 devices."
  report: https://github.com/vllm-project/vllm-omni/issues/5003
  message: its parallel sizes ask for another number of GPUs than its `devices` give it
  help: >-
    list one visible GPU for each rank in this stage's `devices`, or lower `tensor_parallel_size` or the other degrees;
    check `CUDA_VISIBLE_DEVICES` and the container's GPUs too
  advice: ranks

too-few-gpus:
  rule: too-few-gpus
  says: {"has logical IDs {ids}, none of which map to the visible devices {visible}": vllm_omni}
  example: "ValueError: Stage 1 has logical IDs ['1'], none of which map to the visible devices ['0']"
  report: https://github.com/vllm-project/vllm-omni/issues/4427
  message: its `devices` are {ids}, which count from 0 among the visible GPUs, and those are only {visible}
  help: >-
    make more GPUs visible (`CUDA_VISIBLE_DEVICES`, `--gpus`), or set this stage's `devices` with `--stage-overrides` or
    a deploy file

ranks-share-a-gpu:
  rule: repeated-device
  says: {Duplicate GPU detected: NCCL}
  example: "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1000"
  message: two ranks of one replica are on the same GPU
  help: list a different GPU for each rank in `devices`

heads-and-tensor-parallel:
  rule: indivisible-heads
  says:
    "attention heads ({heads:d}) must be divisible by tensor parallel size ({degree:d})": vllm
  example: "ValueError: Total number of attention heads (28) must be divisible by tensor parallel size (8)."
  message: "`tensor_parallel_size` is {degree}, which does not divide the model's {heads} attention heads"
  help: set this stage's `tensor_parallel_size` to a number that divides {heads}
  advice: divisors

layer-and-tensor-parallel:
  rule: indivisible-heads
  says: {"{heads:d} is not divisible by {degree:d}": vllm}
  within: [ensure_divisibility, divide(]
  example: |
    File "/opt/venv/vllm/distributed/utils.py", line 55, in ensure_divisibility
    AssertionError: 30 is not divisible by 4
  message: "`tensor_parallel_size` is {degree}, which does not divide a layer's {heads} heads or columns"
  help: set this stage's `tensor_parallel_size` to a number that divides {heads}
  advice: divisors

size-and-tensor-parallel:
  rule: indivisible-heads
  says:
    divisible by tensor_parallel_size: vllm_omni
    This happens when tensor_parallel_size splits the layer: vllm >=0.28
    This can be caused by too large tensor parallel size: vllm
  example: "ValueError: Z-Image requires final projection out_features divisible by tensor_parallel_size, but got 64"
  message: "`tensor_parallel_size` does not divide a layer of the model: {text}"
  help: lower this stage's `tensor_parallel_size`

heads-and-ulysses:
  rule: indivisible-heads
  says: {"head_cnt={heads:d}, ulysses_degree={degree:d}. Try ulysses_degree in": vllm_omni}
  example: >-
    ValueError: Ulysses-SP strict mode requires head_cnt divisible by ulysses_degree. query_head_cnt=30,
    ulysses_degree=4. Try ulysses_degree in [1, 2, 3, 5, 6, 10, 15, 30], or set ulysses_mode='advanced_uaa'.
  report: https://github.com/vllm-project/vllm-omni/issues/1624
  message: "`ulysses_degree` is {degree}, which does not divide the {heads} attention heads on a rank"
  help: "set `ulysses_mode: advanced_uaa`, or set `ulysses_degree` (`--usp`) to a number that divides {heads}"
  advice: divisors

sequence-and-ranks:
  rule: invalid-parallelism
  says: {"Tensor size along dim {} must be divisible by": vllm_omni}
  example: "ValueError: Tensor size along dim 1 (4095) must be divisible by world_size (2) for sequence parallel sharding."
  message: the request's sequence length cannot be split evenly between the sequence-parallel ranks
  help: "ask for another size, lower `ulysses_degree` or `ring_degree`, or set `ulysses_mode: advanced_uaa`"

degrees-do-not-multiply:
  rule: invalid-parallelism
  says:
    must be divisible by non-DP parallel size: vllm_omni >=0.28
    does not match WORLD-derived value: vllm_omni >=0.28
    Sequence parallel size must be: vllm_omni
    HSDP dimensions (: vllm_omni
    HSDP mesh dimensions (: vllm_omni >=0.28
    HSDP (FSDP2): vllm_omni >=0.28
    Cannot auto-calculate hsdp_shard_size: vllm_omni
    is mutually exclusive with Ulysses: vllm_omni >=0.26,<0.31
    UniProcDiffusionExecutor supports a single GPU only: vllm_omni >=0.28
  example: "ValueError: WORLD size (4) must be divisible by non-DP parallel size (3)"
  message: "its parallel degrees do not go together: {text}"
  help: the degrees must multiply to the stage's number of GPUs; `omni-config check` on the command names the setting

parallelism-not-supported:
  rule: unsupported-by-model
  says:
    Pipeline parallelism is not supported for this model: vllm
    has no _hsdp_shard_conditions defined: vllm_omni
    Expert parallelism enabled for a non-MoE model: vllm_omni
    must be greater than 0 when expert parallelism is enabled: vllm
  example: "NotImplementedError: Pipeline parallelism is not supported for this model."
  message: "the model lacks this kind of parallelism: {text}"
  help: remove `pipeline_parallel_size`, `use_hsdp` or `enable_expert_parallel` from this stage, and try `tensor_parallel_size`

collective-timed-out:
  rule: ranks-cannot-talk
  says: {Watchdog caught collective operation timeout: torch/lib/libtorch_cuda.so}
  example: "[Rank 2] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=4554, OpType=GATHER)"
  report: https://github.com/vllm-project/vllm/issues/7775
  message: the ranks waited in vain for one of them in an NCCL collective
  help: >-
    look for the rank that fell silent; if it hangs on the first collective, try `NCCL_P2P_DISABLE=1`, and
    `NCCL_DEBUG=INFO` shows the transport
  may_pass: true
  is_fatal: true

no-network-interface:
  rule: ranks-cannot-talk
  says:
    no socket interface found: NCCL
    Unable to find address for: torch/lib/libtorch_cpu.so
    The client socket has timed out: torch/lib/libtorch_cpu.so
  example: "RuntimeError: [enforce fail at gloo/transport/tcp/device.cc:84] ifa != nullptr. Unable to find address for: eth0"
  message: the ranks found no network address at which to meet
  help: set `VLLM_HOST_IP`, `GLOO_SOCKET_IFNAME` and `NCCL_SOCKET_IFNAME` to an address and interface of this host
  may_pass: true

nccl-failed:
  rule: ranks-cannot-talk
  says:
    unhandled system error: NCCL
    unhandled cuda error: NCCL
    peer access is not supported between these two devices: CUDA
  example: "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)"
  report: https://github.com/vllm-project/vllm/issues/10626
  message: NCCL could not connect the ranks
  help: >-
    `NCCL_DEBUG=INFO` shows why; in a container, first enlarge /dev/shm (`--shm-size` or `--ipc=host`), and on GPUs without
    peer access try `NCCL_P2P_DISABLE=1`
  is_vague: true
  may_pass: true
