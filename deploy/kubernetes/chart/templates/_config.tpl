{{/* The blocks that Sluice reads only when it starts. */}}
{{- define "sluice.startConfig" -}}
{{- $published := include "sluice.published" . -}}
kubernetes {
  ingress_class = {{ include "sluice.className" . | include "sluice.hcl" }}
  {{- with .Values.nginx }}
  {{- range $setting, $value := dict "compatibility" $.Values.compatibility "nginx_configmap" .configMap "nginx_tcp_services" .tcpServices "nginx_default_backend" .defaultBackend "default_certificate" .defaultCertificate }}
  {{- if $value }}
  {{ $setting }} = {{ include "sluice.hcl" $value }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- with .Values.namespaces }}
  namespaces = {{ include "sluice.hcl" . }}
  {{- end }}
  {{- if .Values.externalNames }}
  external_names = true
  {{- end }}
  {{- if .Values.reserveHosts }}
  reserve_hosts = true
  {{- end }}
  {{- if kindIs "slice" .Values.wildcardNamespaces }}
  wildcard_namespaces = {{ include "sluice.hcl" .Values.wildcardNamespaces }}
  {{- end }}
  {{- if eq $published "address" }}
  publish_address = {{ include "sluice.hcl" .Values.status.addresses }}
  {{- else if $published }}
  publish_{{ $published }} = {{ include "sluice.hcl" (print .Release.Namespace "/" (include "sluice.name" .)) }}
  {{- else }}
  write_status = false
  {{- end }}
}
{{- if .Values.ingressBuilder.enabled }}

ingress_builder { enabled = true }
{{- end }}
{{- if .Values.rollouts.enabled }}

account "default" {
  namespaces = {{ include "sluice.hcl" .Values.rollouts.namespaces }}
  {{- with .Values.rollouts.dockerRegistries }}
  docker_registries = {{ include "sluice.hcl" . }}
  {{- end }}
}
{{- end }}

store {
  {{- if .Values.store.existingSecret }}
  url = env("SLUICE_STORE_URL")
  {{- else }}
  url = {{ include "sluice.hcl" (print "kubernetes://" .Release.Namespace) }}
  {{- end }}
  state_dir = "/var/lib/sluice"
}
{{- with .Values.letsEncrypt }}
{{- if .enabled }}

lets_encrypt {
  {{- if .staging }}
  staging = true
  {{- end }}
  {{- range $setting, $value := dict "email" .email "directory" .directory "ca_file" .ca "eab_key_id" .eabKeyID }}
  {{- if $value }}
  {{ $setting }} = {{ include "sluice.hcl" $value }}
  {{- end }}
  {{- end }}
  {{- if .eabSecret }}
  eab_key = env("SLUICE_EAB_KEY")
  {{- end }}
}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sluice.hubConfig" -}}
hub {
  listen = ":45671"
  join_token = file("join-token")
  {{- /* On a node's network, the first interface may not be the pod's address. Brackets suit both IP families. */}}
  peer_address = "[${env("SLUICE_POD_IP")}]:45671"
  namespace = {{ include "sluice.hcl" .Release.Namespace }}
  pod_selector = {
    {{- range $label, $value := include "sluice.selector" . | fromYaml }}
    {{ include "sluice.hcl" $label }} = {{ include "sluice.hcl" $value }}
    {{- end }}
  }
  {{- with .Values.hub }}
  {{- with .advertise }}
  advertise = {{ include "sluice.hcl" . }}
  {{- end }}
  bridge_ports = {{ include "sluice.hcl" .bridgePorts }}
  load_balancer_timeout = {{ include "sluice.hcl" .loadBalancerTimeout }}
  certificate_lifetime = {{ include "sluice.hcl" .certificateLifetime }}
  max_connections = {{ int .maxConnections }}
  {{- end }}
}
{{- end -}}

{{- define "sluice.config" -}}
server {
  http_address = ":8080"
  https_address = ":8443"
  public_https_port = {{ include "sluice.publicHTTPSPort" . }}
  shutdown_delay = {{ include "sluice.hcl" .Values.shutdownDelay }}
  drain_timeout = {{ include "sluice.hcl" .Values.drainTimeout }}
  {{- with .Values.trustedProxies }}
  trusted_proxies = {{ include "sluice.hcl" . }}
  {{- end }}
  {{- with .Values.proxyProtocol }}
  proxy_protocol = {{ include "sluice.hcl" . }}
  {{- end }}
  {{- with .Values.extraServerConfig }}
{{ . }}
  {{- end }}
}

{{/* Sluice advertises the pod's address by itself, in either IP family. */ -}}
admin {
  listen = ":7555"
  token = file("admin-token")
  {{- if include "sluice.readSecret" . }}
  read_token = file("read-token")
  {{- end }}
}

logging {
  level = {{ include "sluice.hcl" .Values.logging.level }}
  format = {{ include "sluice.hcl" .Values.logging.format }}
  access_log = {{ .Values.logging.accessLog }}
}

metrics {
  {{- if .Values.metrics.enabled }}
  detail = {{ include "sluice.hcl" .Values.metrics.detail }}
  {{- else }}
  enabled = false
  {{- end }}
}

{{ include "sluice.startConfig" . }}
{{- if .Values.hub.enabled }}

{{ include "sluice.hubConfig" . }}
{{- end }}
{{- range .Values.tcp }}

tcp {{ include "sluice.hcl" .name }} {
  listen = ":{{ int .port }}"
  {{- range .upstreams }}
  upstream {{ include "sluice.hcl" . }} {}
  {{- end }}
  {{- with .config }}
{{ . }}
  {{- end }}
}
{{- end }}
{{- with .Values.extraConfig }}

{{ . }}
{{- end }}
{{ end -}}

{{/* Changes when the pods have to be replaced to take the configuration up. */}}
{{- define "sluice.checksum" -}}
{{- if .Values.liveReload -}}
{{- print (include "sluice.startConfig" .) .Values.logging.format (ternary .Values.hub.bridgePorts "" .Values.hub.enabled) | sha256sum -}}
{{- else -}}
{{- include "sluice.config" . | sha256sum -}}
{{- end -}}
{{- end -}}
