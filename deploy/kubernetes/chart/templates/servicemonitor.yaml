{{- if .Values.serviceMonitor.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" (list . "-metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 7555, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "sluice.metadata" (list . "") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: admin
      interval: {{ quote .Values.serviceMonitor.interval }}
      # A route's namespace is not that of Sluice's pod.
      honorLabels: true
      authorization:
        credentials:
          name: {{ include "sluice.readSecret" . | default (include "sluice.adminSecret" .) | quote }}
          key: token
{{- end }}
