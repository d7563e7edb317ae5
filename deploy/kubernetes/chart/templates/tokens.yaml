{{- $name := include "sluice.name" . }}
{{- $fromCluster := eq .Values.admin.tokensFrom "cluster" }}
{{- if not .Values.admin.existingSecret }}
{{- if $fromCluster }}
---
# No pod runs as this account, and no role is bound to it. The cluster fills its Secrets with tokens.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.metadata" (list . "-tokens") | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- range $suffix := ternary (list "-admin" "-read") (list "-admin") (empty .Values.admin.existingReadSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "sluice.metadata" (list $ $suffix) | nindent 2 }}
{{- if $fromCluster }}
  annotations:
    kubernetes.io/service-account.name: {{ print $name "-tokens" | quote }}
type: kubernetes.io/service-account-token
{{- else }}
type: Opaque
data:
  token: {{ include "sluice.token" (list $ (print $name $suffix)) }}
{{- end }}
{{- end }}
{{- end }}
