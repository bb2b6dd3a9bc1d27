resources:
  - api.yaml
  - cache.yaml
  - web.yaml
