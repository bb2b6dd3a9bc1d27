flaws:
  counterResets: 4
  duplicate: 2
  invalid: 1
  unordered: 3
recommendations:
- container: app
  current:
    from: repository
    limits:
      memory: 512Mi
    pods: 3
    requests:
      cpu: "1"
      memory: 512Mi
  history:
    coveredHours: 46
    first: "2026-03-02T00:00:00Z"
    flaws:
      counterResets: 4
      duplicate: 2
      invalid: 1
      unordered: 3
    hours: 48
    last: "2026-03-03T23:00:00Z"
    oomKills: 0
    samples: 46
  kind: Deployment
  lowerBound:
    cpu: 240m
    memory: 280Mi
  name: api
  namespace: shop
  peak:
    cpu: 710m
    memory: 287Mi
  target:
    cpu: 300m
    memory: 320Mi
  typical:
    cpu: 150m
    memory: 200Mi
  uncappedTarget:
    cpu: 400m
    memory: 320Mi
  upperBound:
    cpu: 300m
    memory: 560Mi
- container: log
  doubt: the VPA reports LowConfidence
  kind: Deployment
  lowerBound:
    cpu: 10m
  name: api
  namespace: shop
  target:
    cpu: 10m
  uncappedTarget:
    cpu: 4m
  upperBound:
    cpu: 90m
skips:
- container: log
  kind: Deployment
  message: sizing is turned off
  name: api
  namespace: shop
  reason: policy
  resource: memory
version: 1
