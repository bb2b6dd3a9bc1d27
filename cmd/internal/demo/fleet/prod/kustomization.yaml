namespace: shop
resources:
  - ../base
patches:
  - path: api.yaml
