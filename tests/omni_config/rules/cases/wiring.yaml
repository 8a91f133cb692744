classes-differ:
  input: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 25}}
      nixl: {name: NixlConnector}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: nixl}}
  expect: ["warning broken-wiring stages.1.input_connectors.from_stage_0 :7"]
  says: [codec_chunk_frames]
  related: [6]
undefined-at-both-ends:
  input: |
    pipeline: qwen3_tts
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: shm}}
  expect: ["warning broken-wiring stages.0.output_connectors.to_stage_1 :3"]
  related: [4]
empty-extra:
  input: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: null}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
  expect: ["warning broken-wiring connectors.shm.extra :3"]
ends-name-different-connectors:
  input: |
    pipeline: qwen3_tts
    connectors:
      small: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 5}}
      large: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 50}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: small}}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: large}}
  expect: ["warning overridden-setting stages.1.input_connectors.from_stage_0 :7"]
  related: [6]
extra-beside-name:
  input: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, codec_chunk_frames: 25}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
  expect: ["warning misplaced-setting connectors.shm.codec_chunk_frames :3"]
extra-read-only-from-requests:
  input: |
    pipeline: qwen3_tts
    connectors:
      shm: {name: SharedMemoryConnector, extra: {codec_streaming: true, shm_threshold_bytes: 1}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
  expect: ["note unread-extra connectors.shm.extra.codec_streaming :3"]
  says: [shm_threshold_bytes]
child-misnames-the-connector:
  input: |
    # base.yaml
    pipeline: qwen3_tts
    connectors: {shm: {name: SharedMemoryConnector}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
    # deploy.yaml
    base_config: base.yaml
    connectors: {shared: {extra: {codec_chunk_frames: 5}}}
  expect: ["warning unused-connector connectors.shared :2"]
  says: ["call it `shm`"]
child-rewires:
  input: |
    # base.yaml
    pipeline: qwen3_tts
    connectors: {shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 5}}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
    # deploy.yaml
    base_config: base.yaml
    connectors: {store: {name: MooncakeStoreConnector}}
    stages: [{stage_id: 0, output_connectors: {to_stage_1: store}}]
  expect: []
wiring-in-a-platform-section:
  input: |
    pipeline: qwen3_tts
    connectors: {nixl: {name: NixlConnector}}
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
    platforms: {cuda: {stages: [{stage_id: 0, output_connectors: {to_stage_1: nixl}}]}}
  expect: ["warning misplaced-setting platforms.cuda.stages.0.output_connectors :4"]
runtime-hides-connectors:
  input: |
    pipeline: qwen3_tts
    connectors: {shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 5}}}
    runtime: {connectors: {shm: {name: SharedMemoryConnector}}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
  expect: ["warning overridden-setting connectors :2"]
  says: [codec_chunk_frames]
edge-already-wired:
  input: |
    pipeline: qwen3_tts
    connectors: {shm: {name: SharedMemoryConnector}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}, {stage_id: 1, devices: "1"}]
    edges: [{from: 0, to: 1}]
  expect: ["note redundant-setting edges.0 :4"]
edge-with-a-window:
  input: |
    pipeline: qwen3_tts
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
    edges: [{from: 0, to: 1, window_size: 4}]
  expect: ["warning unread-key edges.0.window_size :3"]
edge-reversed:
  input: |
    pipeline: qwen3_tts
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1"}]
    edges: [{from: 1, to: 0}]
  expect: ["error unwired-input edges.0 :3"]
output-only:
  input: |
    pipeline: qwen3_omni_moe
    connectors: {shm: {name: SharedMemoryConnector}}
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1", output_connectors: {to_stage_2: shm}}, {stage_id: 2, devices: "2"}]
  expect: ["error unwired-input stages.1.output_connectors.to_stage_2 :3"]
output-only-without-chunks:
  input: |
    pipeline: qwen3_omni_moe
    async_chunk: false
    connectors: {shm: {name: SharedMemoryConnector}}
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1", output_connectors: {to_stage_2: shm}}, {stage_id: 2, devices: "2"}]
  expect: []
map-key-without-a-number:
  input: |
    pipeline: qwen3_tts
    connectors: {shm: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 5}}}
    stages: [{stage_id: 0, devices: "0"}, {stage_id: 1, devices: "1", input_connectors: {from_talker: shm}}]
  expect: ["warning stray-connector stages.1.input_connectors.from_talker :3"]
map-key-without-a-number-on-nixl:
  input: |
    pipeline: qwen3_tts
    connectors: {nixl: {name: NixlConnector}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {next: nixl}}, {stage_id: 1, devices: "1"}]
  expect: ["error stray-connector stages.0.output_connectors.next :3"]
middle-stage-loses-extras:
  input: |
    pipeline: qwen3_omni_moe
    connectors:
      first: {name: SharedMemoryConnector}
      second: {name: SharedMemoryConnector, extra: {codec_chunk_frames: 5}}
    stages:
      - {stage_id: 0, devices: "0"}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: first}, output_connectors: {to_stage_2: second}}
      - {stage_id: 2, devices: "2"}
  expect: ["warning mixed-transports stages.1.output_connectors.to_stage_2 :7"]
  says: [codec_chunk_frames]
nixl-in-and-out:
  input: |
    pipeline: qwen3_omni_moe
    connectors: {first: {name: NixlConnector}, second: {name: NixlConnector, extra: {zmq_port: 51000}}}
    stages:
      - {stage_id: 0, devices: "0"}
      - {stage_id: 1, devices: "1", input_connectors: {from_stage_0: first}, output_connectors: {to_stage_2: second}}
      - {stage_id: 2, devices: "2"}
  expect: []
highest-port:
  input: |
    pipeline: qwen3_tts
    connectors: {nixl: {name: NixlConnector, extra: {zmq_port: 65535}}}
    stages: [{stage_id: 0, devices: "0", output_connectors: {to_stage_1: nixl}}, {stage_id: 1, devices: "1"}]
  expect: []
misspelt-input-of-a-middle-stage:
  input: |
    pipeline: qwen3_omni_moe
    connectors: {shm: {name: SharedMemoryConnector}}
    stages:
      - {stage_id: 0, devices: "0", output_connectors: {to_stage_1: shm}}
      - {stage_id: 1, devices: "1", input_connectors: {from_thinker: shm}, output_connectors: {to_stage_2: shm}}
      - {stage_id: 2, devices: "2"}
  expect: ["error stray-connector stages.1.input_connectors.from_thinker :5"]
replica-on-another-address:
  input: |
    $ omni-config check --pipeline qwen3_tts -- --headless --stage-id 1 --omni-master-address 10.0.0.1 --omni-master-port 26000 --omni-replica-address 10.0.0.2
  expect: ["warning shared-memory-across-hosts omni_replica_address"]
