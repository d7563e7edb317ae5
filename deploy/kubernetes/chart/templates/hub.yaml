{{- if .Values.hub.enabled -}}
{{- $type := include "sluice.hubServiceType" . -}}
{{- $service := .Values.hub.service -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" (list . "-hub") | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $type }}
  {{- if ne $type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy | default "Local" }}
  {{- end }}
  {{- range $key := list "loadBalancerClass" "loadBalancerSourceRanges" "ipFamilyPolicy" }}
  {{- with get $service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - name: hub
      port: {{ int $service.port }}
      targetPort: hub
      {{- with $service.nodePort }}
      nodePort: {{ int . }}
      {{- end }}
{{- if not .Values.hub.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "sluice.metadata" (list . "-join") | nindent 2 }}
type: Opaque
data:
  token: {{ include "sluice.token" (list . (include "sluice.joinSecret" .)) }}
{{- end }}
{{- end }}
