# strata.yaml is the output of "strata manifests"; "make manifests" writes it.
# Set your own image here or in an overlay. For another namespace, use
# "strata manifests --namespace": the servers' flags name it too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- strata.yaml
images:
- name: strata
  newName: strata
  newTag: dev
