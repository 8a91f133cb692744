# GPU memory, host memory and the machine's other limits. docs/diagnose.md describes the format.

no-room-for-a-cache:
  rule: does-not-fit
  says:
    No available memory for the cache blocks: vllm
    "Cannot auto-fit max_model_len: not enough GPU memory": vllm
    No memory remains for Diffusion KV cache after profiling: vllm_omni >=0.28
  example: "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"
  report: https://github.com/vllm-project/vllm-omni/issues/946
  message: its weights and activations left no memory for a KV cache
  help: >-
    raise this stage's `gpu_memory_utilization`; if other stages share the GPU, lower theirs or move it with `devices`
  advice: cache
  may_pass: true

cache-smaller-than-a-request:
  rule: kv-cache-too-small
  says:
    "max seq len ({length:d}), ({needed:d} GiB KV cache is needed, which is larger than the available KV cache memory ({available:d} GiB)": vllm
  example: >-
    ValueError: To serve at least one request with the model's max seq len (32768), (1.75 GiB KV cache is needed, which
    is larger than the available KV cache memory (0.92 GiB).
  message: its KV cache of {available} GiB cannot hold one request of {length} tokens, which takes {needed} GiB
  help: lower this stage's `max_model_len`, or raise its `gpu_memory_utilization`
  advice: cache
  may_pass: true

share-is-not-free:
  rule: does-not-fit
  says:
    "({free:d}/{total:d} GiB) on startup is less than desired GPU memory utilization ({share:d}, {wanted:d} GiB). Decrease": vllm
  example: >-
    ValueError: Free memory on device cuda:0 (30.2/79.18 GiB) on startup is less than desired GPU memory utilization
    (0.9, 71.26 GiB). Decrease GPU memory utilization or reduce GPU memory used by other processes.
  message: its share of {share} asks for {wanted} GiB, and only {free} of the GPU's {total} GiB were free
  help: lower `gpu_memory_utilization`, or stop the other process that `nvidia-smi` shows on that GPU
  advice: share
  may_pass: true

admission-refused:
  rule: does-not-fit
  says: {parallel_stage_init admission failed: vllm_omni >=0.30}
  example: "StageAdmissionError: parallel_stage_init admission failed — per-device budget exceeds capacity."
  message: with `parallel_stage_init`, the shares on a GPU and a reserve must add up to less than its memory
  help: lower `gpu_memory_utilization`, move a stage with `devices`, or turn `parallel_stage_init` off

memory-changed-while-profiling:
  rule: out-of-memory
  says: {Error in memory profiling. Initial free memory: vllm}
  example: "AssertionError: Error in memory profiling. Initial free memory 40.1 GiB, current free memory 52.3 GiB."
  message: another process freed GPU memory while the stage measured its own
  help: start servers that share a GPU one at a time, or fix the cache with `kv_cache_memory_bytes`
  may_pass: true

loaded-at-the-same-time:
  role: clue
  rule: timed-out
  says: {"Timeout waiting for device {device:w} initialization lock, proceeding anyway": vllm_omni}
  example: Timeout waiting for device 0 initialization lock, proceeding anyway
  message: >-
    it gave up waiting for its turn on GPU {device} and loaded beside another stage, so their memory measurements went
    wrong and the GPU ran out
  help: raise `--stage-init-timeout` above the time that the slowest stage takes to load, and `--init-timeout` with it
  explains: [no-room-for-a-cache, memory-changed-while-profiling]
  may_pass: true

sampler-warm-up:
  rule: out-of-memory
  says: {"CUDA out of memory occurred when warming up sampler with {count:d} dummy requests": vllm}
  example: "RuntimeError: CUDA out of memory occurred when warming up sampler with 256 dummy requests."
  message: the GPU ran out of memory in a trial of {count} requests at once
  help: lower this stage's `max_num_seqs` or `gpu_memory_utilization`
  may_pass: true

gpu-out-of-memory:
  rule: out-of-memory
  says:
    "out of memory. Tried to allocate {size:d} {unit:w}": torch/lib/libc10_cuda.so
    Failed to load model - not enough GPU memory: vllm
    "CUDA error: out of memory": CUDA
    "Cuda failure {}out of memory": NCCL
    CUBLAS_STATUS_ALLOC_FAILED: CUDA
    CUDA out of memory: torch/lib/libc10_cuda.so
  example: "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.60 GiB. GPU 0 has a total capacity of 23.52 GiB"
  report: https://github.com/vllm-project/vllm-omni/issues/1671
  message: the GPU ran out of memory
  help: "`omni-config fit` shows what each stage needs, and searches for a layout that fits"
  advice: allocation
  may_pass: true

host-out-of-memory:
  rule: out-of-memory
  says:
    "DefaultCPUAllocator: can't allocate memory": torch/lib/libc10.so
    Cannot allocate memory: libc
    std::bad_alloc: libstdc++
  raises: [MemoryError]
  example: "RuntimeError: unable to mmap 4976698672 bytes from file <model-00001.safetensors>: Cannot allocate memory (12)"
  message: the host memory (RAM) ran out, not the GPU's
  help: >-
    raise the container's memory limit or free host RAM; with offload, every rank keeps its own copy of the weights there
  may_pass: true

shared-memory-too-small:
  rule: machine-limit
  says: {"Insufficient space in {folder:w}: {needed:d} MiB required, {free:d} MiB free": vllm >=0.28}
  example: "RuntimeError: Insufficient space in /dev/shm: 240 MiB required, 64 MiB free."
  message: one queue needs {needed} MiB of shared memory in {folder}, and {free} MiB are free
  help: &more-shared-memory >-
    enlarge /dev/shm: `--shm-size 8g` or `--ipc=host` for Docker, `shm_size: 8gb` or `ipc: host` for Compose, or an
    `emptyDir` with `medium: Memory` for Kubernetes
  advice: shared_memory

shared-memory-full:
  rule: machine-limit
  says:
    Error while creating shared memory segment: NCCL
    failed to extend /dev/shm: NCCL
    unable to write to file </torch_: torch
    unable to allocate shared memory: torch/lib/libtorch_cpu.so
    Bus error: libc
    SIGBUS: libc
    "xit code: -7": vllm_omni
  example: "Fatal Python error: Bus error"
  message: shared memory could not be written (a bus error), which is what a full or too small /dev/shm causes
  help: *more-shared-memory
  may_pass: true

shared-memory-without-space:
  rule: machine-limit
  says: {No space left on device: libc}
  within: [shared_memory.py, shm_, synchronize.py]
  example: |
    File "/usr/lib/python3.12/multiprocessing/shared_memory.py", line 112, in __init__
    OSError: [Errno 28] No space left on device
  message: /dev/shm is full
  help: *more-shared-memory
  may_pass: true

disk-full:
  rule: machine-limit
  says:
    No space left on device: libc
    Disk quota exceeded: libc
  example: "OSError: [Errno 28] No space left on device"
  message: there is no space left on a disk that it writes to
  help: free disk space, or move the downloads with `HF_HOME` and the compiled kernels with `VLLM_CACHE_ROOT` to a larger volume

too-many-open-files:
  rule: machine-limit
  says: {Too many open files: libc}
  example: "zmq.error.ZMQError: Too many open files"
  message: it reached the limit on open files
  help: raise it with `ulimit -n 65535`, `--ulimit nofile=65535` for Docker or `LimitNOFILE=65535` for systemd
  may_pass: true

too-many-threads:
  rule: machine-limit
  says:
    can't start new thread: CPython
    Thread creation failed: libgomp
    pthread_create failed: OpenBLAS
  example: "RuntimeError: can't start new thread"
  message: it reached the limit on processes and threads
  help: raise `ulimit -u` or the container's `--pids-limit`, or lower `OMP_NUM_THREADS`
  may_pass: true

device-lock-of-another-user:
  rule: machine-limit
  says:
    "Device init lock {path:w} exists but is not readable": vllm_omni >=0.30
    "Device init lock {path:w} could not be created": vllm_omni >=0.30
  example: "PermissionError: Device init lock /tmp/vllm_omni_device_0_init.lock exists but is not readable by this user"
  message: it has no permission to open the lock {path}, which all users of that GPU share
  help: have its owner run `chmod a+r {path}`

not-permitted:
  rule: machine-limit
  says:
    "Permission denied: {path}": libc
    "Read-only file system: {path}": libc
    "PermissionError at {path:w} when downloading": transformers/utils/hub.py
  example: "PermissionError: [Errno 13] Permission denied: '/.cache'"
  message: the user that it runs as has no permission to use {path}, or that is read-only
  help: >-
    make it writable for that user, or point `HOME`, `HF_HOME` and `VLLM_CACHE_ROOT` at a writable volume

user-without-a-name:
  rule: machine-limit
  says: {"getpwuid(): uid not found: {uid:d}": CPython}
  example: "KeyError: 'getpwuid(): uid not found: 1000650000'"
  message: it runs as user {uid}, which has no entry in /etc/passwd, and PyTorch asks for the user's name
  help: set `USER` and a writable `HOME` in the container

socket-path-too-long:
  rule: machine-limit
  says: {is longer than 107 characters: pyzmq}
  example: 'zmq.error.ZMQError: ipc path "/scratch/job/7f3a" is longer than 107 characters (sizeof(sockaddr_un.sun_path)).'
  message: the path of a socket in the temporary folder is too long
  help: set `VLLM_RPC_BASE_PATH` or `TMPDIR` to a short path such as /tmp
