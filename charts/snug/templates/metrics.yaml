{{- if .Values.serviceMonitor.enabled }}
{{- $part := dict "root" . "part" "metrics" }}
apiVersion: v1
kind: Service
{{ include "snug.metadata" $part }}
spec:
  clusterIP: None
  selector:
    {{- include "snug.selector" (dict "root" .) | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: snug
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "snug.labels" $part | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "snug.selector" $part | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The recommender's series name the measured workload's namespace and container.
      honorLabels: true
{{- end }}
