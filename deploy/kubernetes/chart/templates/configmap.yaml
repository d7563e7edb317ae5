{{- include "sluice.validate" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sluice.metadata" (list . "") | nindent 2 }}
data:
  {{- dict "config.hcl" (include "sluice.config" .) | toYaml | nindent 2 }}
