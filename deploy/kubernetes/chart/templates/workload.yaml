{{- $name := include "sluice.name" . -}}
{{- $deployment := eq .Values.kind "Deployment" -}}
{{- $hostPorts := .Values.hostPorts.enabled -}}
{{- $delay := include "sluice.seconds" .Values.shutdownDelay -}}
{{- $security := deepCopy (.Values.podSecurityContext | default dict) -}}
{{- /* Without capabilities, only this opens a port below 1024. The restricted level allows it. */ -}}
{{- $lowPorts := "net.ipv4.ip_unprivileged_port_start" -}}
{{- range include "sluice.tcpPorts" . | fromJsonArray -}}
{{- if and (lt (int .port) 1024) (not (contains $lowPorts (toJson $security.sysctls))) -}}
{{- $_ := set $security "sysctls" (append ($security.sysctls | default list) (dict "name" $lowPorts "value" "0")) -}}
{{- end -}}
{{- end -}}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  {{- include "sluice.metadata" (list . "") | nindent 2 }}
spec:
  {{- if $deployment }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  minReadySeconds: {{ int .Values.minReadySeconds }}
  {{ ternary "strategy" "updateStrategy" $deployment }}:
    type: RollingUpdate
    {{- if $hostPorts }}
    # A new pod is not scheduled while the old one holds the node's ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sluice.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        {{- merge (dict "sluice.ingress/config-checksum" (include "sluice.checksum" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      # shutdown_delay, drain_timeout, and 5 s to leave the store and flush the logs.
      terminationGracePeriodSeconds: {{ add $delay (include "sluice.seconds" .Values.drainTimeout) 5 }}
      securityContext:
        {{- toYaml $security | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and $deployment (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "sluice.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: sluice
          {{- with .Values.image }}
          image: {{ print .repository ":" (.tag | default ($.Chart.AppVersion | replace "+" "_")) (ternary "" "@" (empty .digest)) .digest | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [run, -c, /etc/sluice/config.hcl]
          env:
            {{- /* A server-side apply refuses a name that comes twice. */}}
            {{- if not (contains `"name":"TMPDIR"` (toJson .Values.extraEnv)) }}
            - {name: TMPDIR, value: /tmp}
            {{- end }}
            {{- with .Values.store.existingSecret }}
            - name: SLUICE_STORE_URL
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
            {{- end }}
            {{- if and .Values.letsEncrypt.enabled .Values.letsEncrypt.eabSecret }}
            - name: SLUICE_EAB_KEY
              valueFrom: {secretKeyRef: {name: {{ quote .Values.letsEncrypt.eabSecret }}, key: key}}
            {{- end }}
            {{- if .Values.hub.enabled }}
            - name: SLUICE_POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080{{ if $hostPorts }}, hostPort: {{ int .Values.hostPorts.http }}{{ end }}}
            - {name: https, containerPort: 8443{{ if $hostPorts }}, hostPort: {{ int .Values.hostPorts.https }}{{ end }}}
            - {name: admin, containerPort: 7555}
            {{- if .Values.hub.enabled }}
            - {name: hub, containerPort: 45671{{ with include "sluice.hubHostPort" . }}, hostPort: {{ . }}{{ end }}}
            {{- end }}
            {{- range include "sluice.tcpPorts" . | fromJsonArray }}
            - {name: {{ quote .name }}, containerPort: {{ int .port }}{{ if $hostPorts }}, hostPort: {{ int .port }}{{ end }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          # A terminating pod leaves the Service at once, but kube-proxy still gives it what a load balancer
          # sends to a node with no other pod, until this probe fails. So that takes longer than shutdown_delay.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ add (div $delay 2) 2 }}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            {{- toYaml (.Values.resources | default dict) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/sluice, readOnly: true}
            - {name: state, mountPath: /var/lib/sluice}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: {{ quote $name }}}
              - secret:
                  name: {{ include "sluice.adminSecret" . | quote }}
                  items: [{key: token, path: admin-token}]
              {{- with include "sluice.readSecret" . }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: token, path: read-token}]
              {{- end }}
              {{- if .Values.hub.enabled }}
              - secret:
                  name: {{ include "sluice.joinSecret" . | quote }}
                  items: [{key: token, path: join-token}]
              {{- end }}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
