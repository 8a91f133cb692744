family: {title: Connectors and hosts, position: 60}

broken-wiring:
  severity: warning
  fix: unsafe
  summary: One mistake in the wiring makes the engine discard every connector.
  details: >-
    An undefined name, different classes at the two ends of an edge or an empty `extra:` is enough. The stages then
    use shared memory without any extras.
  bad: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shmem}}
  good: &wired |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shm}}

unused-connector:
  severity: warning
  summary: A connector is defined and no stage names it.
  details: Its extras reach nobody.
  bad: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}
    stages:
      - {stage_id: 0, devices: "0"}
      - {stage_id: 1, devices: "1"}
  good: *wired

unknown-connector-class:
  severity: error
  fix: unsafe
  summary: A connector's `name` is not a class that the engine has.
  details: A stage finds out when it is launched.
  bad: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemory, extra: {codec_chunk_frames: 25}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shm}}
  good: *wired

unread-extra:
  severity: note
  fix: unsafe
  summary: Nothing in the release reads this connector extra.
  details: Extras are passed along unchecked. The readers are found by a search of the engine's source.
  bad: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25, connector_get_sleep_s: 0.01}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shm}}
  good: *wired

stray-connector:
  severity: warning
  summary: A connector is wired between stages of which the one does not feed the other.
  details: >-
    The keys are `from_stage_N` and `to_stage_N`, and the engine never compares N with the pipeline. It is an error
    where a key that holds no number makes a stage fail or stall.
  bad: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_2: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shm}}
  good: *wired

unwired-input:
  severity: error
  summary: A stage that takes chunks has a connector for its output and none for its input.
  details: It is then set up as a sender only, and requests never get past it.
  bad: |
    pipeline: qwen3_omni_moe
    connectors:
      shm: {name: SharedMemoryConnector}
    stages:
      - {stage_id: 0, devices: "0"}
      - {stage_id: 1, devices: "1", output_connectors: {to_stage_2: shm}}
      - {stage_id: 2, devices: "2"}
  good: &chain |
    pipeline: qwen3_omni_moe
    connectors:
      shm: {name: SharedMemoryConnector}
    stages:
      - {stage_id: 0, devices: "0"}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shm}, output_connectors: {to_stage_2: shm}}
      - {stage_id: 2, devices: "2"}

mixed-transports:
  severity: error
  summary: The two edges of a middle stage have different connectors.
  details: >-
    An LLM stage has one connector, that of its incoming edge. NIXL in and anything else out is refused. Any other
    difference is a warning, because the stage does not get the outgoing class or extras.
  bad: |
    pipeline: qwen3_omni_moe
    connectors:
      nixl: {name: NixlConnector}
      shm: {name: SharedMemoryConnector}
    stages:
      - {stage_id: 0, devices: "0"}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: nixl}, output_connectors: {to_stage_2: shm}}
      - {stage_id: 2, devices: "2"}
  good: *chain

connector-port:
  severity: error
  summary: A transfer engine's port would be above 65535.
  details: The engine adds offsets for the purpose, the replica, the rank and the stage to `zmq_port`.
  bad: |
    pipeline: qwen3_tts
    connectors:
      nixl: {name: NixlConnector, extra: {zmq_port: 65000}}
    stages:
      - {stage_id: 0, devices: "0,1", num_replicas: 2, output_connectors: {to_stage_1: nixl}}
      - {stage_id: 1, devices: "2"}
  good: |
    pipeline: qwen3_tts
    connectors:
      nixl: {name: NixlConnector, extra: {zmq_port: 50000}}
    stages:
      - {stage_id: 0, devices: "0,1", num_replicas: 2, output_connectors: {to_stage_1: nixl}}
      - {stage_id: 1, devices: "2"}

invalid-placement:
  severity: error
  summary: A `--place` value cannot be understood.
  details: It names stages of the pipeline, or `frontend`, and one host for them.
  bad: |
    $ omni-config check --pipeline qwen3_tts --place 0,1,2=host-a
  good: &together |
    $ omni-config check --pipeline qwen3_tts --place 0,1=host-a

unplaced-stage:
  severity: error
  summary: "`--place` gives some stage no host."
  details: Once one stage is placed, all must be.
  bad: |
    $ omni-config check --pipeline qwen3_tts --place 0=host-a
  good: *together

shared-memory-across-hosts:
  severity: error
  summary: Stages that talk through shared memory are on different hosts.
  details: >-
    The engine never notices, and each request waits until it times out. It is a warning where only
    `--omni-replica-address` suggests another host.
  bad: |
    $ omni-config check --pipeline qwen3_tts --place 0=host-a --place 1=host-b
  good: *together

loopback-connector-across-hosts:
  severity: warning
  summary: A connector between hosts has a loopback address.
  details: Some are the connector's defaults.
  bad: |
    pipeline: qwen3_tts
    connectors:
      store: {name: MooncakeStoreConnector}
    stages:
      - {stage_id: 0, output_connectors: {to_stage_1: store}}
      - {stage_id: 1}
    $ omni-config check deploy.yaml --place 0=host-a --place 1=host-b
  good: |
    pipeline: qwen3_tts
    connectors:
      store:
        name: MooncakeStoreConnector
        extra: {master: "10.0.0.1:50051", metadata_server: "http://10.0.0.1:8080/metadata"}
    stages:
      - {stage_id: 0, output_connectors: {to_stage_1: store}}
      - {stage_id: 1}
    $ omni-config check deploy.yaml --place 0=host-a --place 1=host-b

host-skips-first-device:
  severity: note
  summary: No stage on a host uses its device 0.
  details: With `--place`, device ids count from 0 on each host.
  bad: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "1"}]
    $ omni-config check deploy.yaml --place 0=host-a
  good: |
    pipeline: voxcpm2
    stages: [{stage_id: 0, devices: "0"}]
    $ omni-config check deploy.yaml --place 0=host-a

invalid-extra:
  severity: error
  summary: A number in a connector's `extra` is not one that the pipeline can use.
  details: The engine passes `extra` on unchecked, and the pipeline's code converts it when the first request comes.
  bad: |
    pipeline: qwen3_tts
    stages:
      - {stage_id: 0, output_connectors: {to_stage_1: codes}}
      - {stage_id: 1}
    connectors:
      codes: {name: SharedMemoryConnector, extra: {codec_chunk_frames: lots}}
  good: |
    pipeline: qwen3_tts
    stages:
      - {stage_id: 0, output_connectors: {to_stage_1: codes}}
      - {stage_id: 1}
    connectors:
      codes: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}
