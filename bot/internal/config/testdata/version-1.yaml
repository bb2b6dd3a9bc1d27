version: 1
roots: [clusters/prod/]
exclude: ["**/vendor"]
undeployed: [examples]
defaults:
  minAllowed: {cpu: 20m, memory: 64Mi}
  maxAllowed: {cpu: 4}
  minChange: {percent: 15, memory: 32Mi}
  limitHeadroom: {memory: 50%}
  maxLimitDecrease: 25%
overrides:
  - match: {namespace: "team-*"}
    enabled: false
  - match: {namespace: team-a, kind: sts, workload: [db, cache]}
    enabled: true
    controlledResources: [cpu]
    controlledValues: RequestsOnly
    wholeCores: true
  - match: {container: proxy}
    maxAllowed: {cpu: 15m}
