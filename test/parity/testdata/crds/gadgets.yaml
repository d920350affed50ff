# Cluster-scoped, with no subresource and almost no schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.parity.example.com}
spec:
  group: parity.example.com
  scope: Cluster
  names: {kind: Gadget, listKind: GadgetCollection, plural: gadgets, singular: thegadget}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
