family: {title: Connectors and hosts, position: 60}

broken-wiring:
  severity: warning
  fix: unsafe
  summary: One mistake in the wiring makes the engine discard every connector.
  details: >-
    The wiring is the part of a deploy file that says which connector carries data from one stage to the next. It is
    enough to name a connector that is not defined, to give the two ends of an edge different connector classes, or to
    leave `extra:` empty. All stages then fall back on shared memory, without any of your `extra` settings.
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
  details: >-
    No stage gets the settings under its `extra`. Name it in a stage's `input_connectors` or `output_connectors`, or
    remove it.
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
  details: >-
    The engine does not notice this when it reads the file. The stage that uses the connector fails when it starts.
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
  summary: Nothing in the release reads this key of a connector's `extra`.
  details: >-
    The engine passes `extra` along without checking it. omni-config knows which keys are read from a search of the
    engine's source.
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
  summary: A connector joins two stages that do not pass data to each other.
  details: >-
    A stage names its connectors under the keys `from_stage_N` and `to_stage_N`, and the engine never checks that stage
    N is its neighbour in the pipeline. The finding is an error if N is not a number and that makes a stage fail or
    stall.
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
  details: >-
    The engine then sets the stage up only to send. It never reads the chunks of the stage before it, so no request gets
    past it.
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
  summary: A stage receives over one connector and sends over another.
  details: >-
    An LLM stage has only one connector, the one of its incoming edge, and uses it for sending too. The engine refuses a
    stage that receives over NIXL and sends over anything else. Any other difference is a warning, because the outgoing
    connector's class or `extra` has no effect.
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
  details: >-
    `zmq_port` is only a starting point. To get each actual port, the engine adds offsets for the connection's purpose,
    the replica, the rank and the stage.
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
  details: >-
    The form is `STAGES=HOST`, where STAGES lists ids of the pipeline's stages and may include `frontend`, the API
    server.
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
    The engine never notices, and each request waits until it times out. The finding is only a warning if the sole sign
    of another host is `--omni-replica-address`.
  bad: |
    $ omni-config check --pipeline qwen3_tts --place 0=host-a --place 1=host-b
  good: *together

loopback-connector-across-hosts:
  severity: warning
  summary: A connector between hosts has a loopback address.
  details: >-
    The other host cannot reach it there. Some connectors use a loopback address by default, so this can happen although
    your file names none.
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
  details: >-
    With `--place`, device ids count from 0 on each host. A stage that keeps `devices: "1"` after it has moved to a host
    of its own needs a second GPU there, and leaves the first idle.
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
