apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: snug
  namespace: flux-system
spec:
  interval: 1h
  url: https://github.com/snugbot/snug
  ref:
    branch: main
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: snug
  namespace: flux-system
spec:
  interval: 1h
  releaseName: snug
  targetNamespace: snug
  chart:
    spec:
      chart: charts/snug
      sourceRef: {kind: GitRepository, name: snug}
  install:
    createNamespace: true
    crds: Create # Skip, beside another VPA
  driftDetection:
    mode: enabled
  values:
    bot:
      repo: https://github.com/acme/fleet
      roots: [clusters/prod]
