# Fields that `omni-launch export kubernetes` has no option for. Write its output to exported.yaml beside this file,
# and run `kubectl apply -k .` here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - exported.yaml
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=vllm-omni
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
          spec:
            runtimeClassName: nvidia
            containers:
              - name: engine
                resources:
                  limits:
                    memory: 64Gi
