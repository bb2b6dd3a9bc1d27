# Bind this to those who may use snug trigger, snug pause and snug resume.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "snug.metadata" (dict "root" . "part" "operator") }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [snug-bot]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [snug-pause]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
