{{- $type := include "sluice.serviceType" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $type }}
  {{- if ne $type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy | default "Local" }}
  {{- end }}
  {{- range $key := list "loadBalancerClass" "loadBalancerSourceRanges" "ipFamilyPolicy" }}
  {{- with get $.Values.service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := .Values.service.ports }}
    - name: {{ $name }}
      port: {{ int $port }}
      targetPort: {{ $name }}
      {{- with get $.Values.service.nodePorts $name }}
      nodePort: {{ int . }}
      {{- end }}
    {{- end }}
    {{- range include "sluice.tcpPorts" . | fromJsonArray }}
    - name: {{ quote .name }}
      port: {{ int .port }}
      targetPort: {{ quote .name }}
      {{- with .nodePort }}
      nodePort: {{ int . }}
      {{- end }}
    {{- end }}
