{{/* The name of the release's objects, with room for a suffix. */}}
{{- define "sluice.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-sluice") (contains "sluice" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,52}$" $name) -}}
{{- fail (printf "the release's name gives the Service the name %q: choose one that starts with a letter, has no dot, and keeps that within 53 characters" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* The name of objects outside the release's namespace, where a release of the same name may have some. */}}
{{- define "sluice.globalName" -}}
{{- $name := include "sluice.name" . -}}
{{- ternary $name (print .Release.Namespace ":" $name) (eq .Release.Namespace $name) -}}
{{- end -}}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{/* Takes the root and a suffix for the name. */}}
{{- define "sluice.metadata" -}}
{{- $root := index . 0 -}}
name: {{ print (include "sluice.name" $root) (index . 1) | quote }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "sluice.selector" $root | nindent 2 }}
{{- end -}}

{{- define "sluice.className" -}}
{{- .Values.ingressClass.name | default (ternary "sluice" "nginx" (empty .Values.compatibility)) -}}
{{- end -}}

{{/* The ports of tcp and of nginx.tcpPorts, as a list in JSON. */}}
{{- define "sluice.tcpPorts" -}}
{{- $ports := .Values.tcp -}}
{{- range .Values.nginx.tcpPorts -}}
{{- $ports = append $ports (merge (dict "name" (print "tcp-" (int .port)) "inConfigMap" true) .) -}}
{{- end -}}
{{- toJson $ports -}}
{{- end -}}

{{- define "sluice.serviceType" -}}
{{- .Values.service.type | default (ternary "ClusterIP" "LoadBalancer" .Values.hostPorts.enabled) -}}
{{- end -}}

{{/* Where clients arrive: "nodes" or "service". */}}
{{- define "sluice.entrance" -}}
{{- $type := include "sluice.serviceType" . -}}
{{- ternary "nodes" "service" (or (eq $type "NodePort") (and .Values.hostPorts.enabled (ne $type "LoadBalancer"))) -}}
{{- end -}}

{{/* Whose addresses go into the status of Ingresses: an entrance, "address" or nothing. */}}
{{- define "sluice.published" -}}
{{- if .Values.status.addresses -}}
address
{{- else if .Values.status.enabled -}}
{{- include "sluice.entrance" . -}}
{{- end -}}
{{- end -}}

{{- define "sluice.publicHTTPSPort" -}}
{{- if .Values.publicHTTPSPort -}}
{{- int .Values.publicHTTPSPort -}}
{{- else if eq (include "sluice.entrance" .) "service" -}}
{{- int .Values.service.ports.https -}}
{{- else if .Values.hostPorts.enabled -}}
{{- int .Values.hostPorts.https -}}
{{- else -}}
{{- .Values.service.nodePorts.https | default .Values.service.ports.https | int -}}
{{- end -}}
{{- end -}}

{{- define "sluice.adminSecret" -}}
{{- .Values.admin.existingSecret | default (print (include "sluice.name" .) "-admin") -}}
{{- end -}}

{{/* Empty if there is no read-only token: who brings a token wants none generated. */}}
{{- define "sluice.readSecret" -}}
{{- if .Values.admin.existingReadSecret -}}
{{- .Values.admin.existingReadSecret -}}
{{- else if not .Values.admin.existingSecret -}}
{{- include "sluice.name" . }}-read
{{- end -}}
{{- end -}}

{{- define "sluice.joinSecret" -}}
{{- .Values.hub.existingSecret | default (print (include "sluice.name" .) "-join") -}}
{{- end -}}

{{- define "sluice.hubServiceType" -}}
{{- .Values.hub.service.type | default (include "sluice.serviceType" .) -}}
{{- end -}}

{{/* Empty if the hub has none. */}}
{{- define "sluice.hubHostPort" -}}
{{- if and .Values.hostPorts.enabled .Values.hostPorts.hub -}}
{{- int .Values.hostPorts.hub -}}
{{- end -}}
{{- end -}}

{{/* Takes the root and a Secret's name. The token that it has, or else a new one, in Base64. */}}
{{- define "sluice.token" -}}
{{- lookup "v1" "Secret" (index . 0).Release.Namespace (index . 1) | dig "data" "token" "" | default (randAlphaNum 43 | b64enc) | quote -}}
{{- end -}}

{{/* A duration such as "1m30s" in whole milliseconds, rounded up. The schema admits only what this reads. */}}
{{- define "sluice.milliseconds" -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 -}}
{{- $milliseconds := 0.0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 -}}
{{- $milliseconds = addf $milliseconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- ceil $milliseconds | int -}}
{{- end -}}

{{/* The same in whole seconds. */}}
{{- define "sluice.seconds" -}}
{{- divf (include "sluice.milliseconds" .) 1000 | ceil | int -}}
{{- end -}}

{{/* A string or a list of strings in HCL: JSON, without the characters that start an expression. */}}
{{- define "sluice.hcl" -}}
{{- toJson . | replace "$" "\\u0024" | replace "%" "\\u0025" -}}
{{- end -}}
