# The defects that 0.22.0 fixed. docs/diagnose.md describes the format.

random-rendezvous-port:
  since: 0.14.0
  classes: ["*"]
  symptom: servers that start together on one host can draw the same port from 30005 to 30105, and one then fails
  workaround: start them one at a time
  signatures: [rendezvous-port-in-use]
  link: https://github.com/vllm-project/vllm-omni/issues/3794
  evidence: {in: diffusion/data.py, defective: "30005"}
