apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: snug
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: snug
  source:
    repoURL: https://github.com/snugbot/snug
    targetRevision: main
    path: charts/snug
    helm:
      skipCrds: false # true, beside another VPA
      valuesObject:
        bot:
          repo: https://github.com/acme/fleet
          roots: [clusters/prod]
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
