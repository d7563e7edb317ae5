{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sluice.metadata" (list . "") | nindent 2 }}
spec:
  {{- /* A DaemonSet has no scale, so Kubernetes can only count its pods against a whole number. */}}
  {{- if or .Values.podDisruptionBudget.minAvailable (eq .Values.kind "DaemonSet") }}
  minAvailable: {{ .Values.podDisruptionBudget.minAvailable | default 1 | int }}
  {{- else }}
  maxUnavailable: 1
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
{{- end }}
