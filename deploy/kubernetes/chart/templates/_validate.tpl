{{/* Refuses values that contradict each other. The schema judges each by itself. */}}
{{- define "sluice.validate" -}}
{{- $type := include "sluice.serviceType" . -}}
{{- with .Values.service -}}
  {{- range $key := list "loadBalancerClass" "loadBalancerSourceRanges" -}}
    {{- if and (get $.Values.service $key) (ne $type "LoadBalancer") -}}
      {{- fail (printf "service.%s needs service.type LoadBalancer, not %s" $key $type) -}}
    {{- end -}}
  {{- end -}}
  {{- if and (eq $type "ClusterIP") (or .nodePorts .externalTrafficPolicy) -}}
    {{- fail "service.nodePorts and service.externalTrafficPolicy need service.type LoadBalancer or NodePort" -}}
  {{- end -}}
  {{- range .loadBalancerSourceRanges -}}
    {{- if not (contains "/" .) -}}
      {{- fail (printf "service.loadBalancerSourceRanges takes networks: write %s/%s" . (ternary "128" "32" (contains ":" .))) -}}
    {{- end -}}
  {{- end -}}
  {{- if eq (int .ports.http) (int .ports.https) -}}
    {{- fail "service.ports.http and service.ports.https must differ" -}}
  {{- end -}}
{{- end -}}

{{- $taken := list 8080 8443 7555 (int .Values.service.ports.http) (int .Values.service.ports.https) -}}
{{- if .Values.hostPorts.enabled -}}
  {{- if eq (int .Values.hostPorts.http) (int .Values.hostPorts.https) -}}
    {{- fail "hostPorts.http and hostPorts.https must differ" -}}
  {{- end -}}
  {{- $taken = concat $taken (list (int .Values.hostPorts.http) (int .Values.hostPorts.https)) -}}
{{- end -}}
{{- $names := list "http" "https" "admin" -}}
{{- range .Values.tcp -}}
  {{- if has (int .port) $taken -}}
    {{- fail (printf "tcp %q: port %d is in use: choose another" .name (int .port)) -}}
  {{- else if has .name $names -}}
    {{- fail (printf "tcp %q: another port has that name: choose another" .name) -}}
  {{- else if and .nodePort (eq $type "ClusterIP") -}}
    {{- fail (printf "tcp %q: nodePort needs service.type LoadBalancer or NodePort" .name) -}}
  {{- else if not (or .upstreams .config) -}}
    {{- fail (printf "tcp %q: name its upstreams" .name) -}}
  {{- end -}}
  {{- $taken = append $taken (int .port) -}}
  {{- $names = append $names .name -}}
{{- end -}}

{{- $nodePorts := values .Values.service.nodePorts -}}
{{- range .Values.tcp -}}
  {{- $nodePorts = append $nodePorts .nodePort | compact -}}
{{- end -}}
{{- if ne (len $nodePorts) (len (uniq $nodePorts)) -}}
  {{- fail "two ports have the same node port: change one in service.nodePorts or tcp" -}}
{{- end -}}

{{- if and .Values.ingressClass.default (not .Values.ingressClass.create) -}}
  {{- fail "ingressClass.default needs ingressClass.create: mark your own IngressClass as the default instead" -}}
{{- end -}}
{{- if and .Values.status.addresses (not .Values.status.enabled) -}}
  {{- fail "status.addresses has no effect without status.enabled: remove one of them" -}}
{{- end -}}
{{- if eq (include "sluice.adminSecret" .) (include "sluice.readSecret" .) -}}
  {{- fail "admin.existingReadSecret holds the token that can write: name another Secret" -}}
{{- end -}}

{{- with .Values.letsEncrypt -}}
  {{- if and .enabled .staging .directory -}}
    {{- fail "letsEncrypt.staging cannot stand beside letsEncrypt.directory: keep one of them" -}}
  {{- else if ne (empty .eabKeyID) (empty .eabSecret) -}}
    {{- fail "letsEncrypt.eabKeyID and letsEncrypt.eabSecret need each other" -}}
  {{- else if and .enabled .eabKeyID (not .directory) -}}
    {{- fail "letsEncrypt.eabKeyID is for another CA: set letsEncrypt.directory" -}}
  {{- end -}}
{{- end -}}

{{- with .Values.podDisruptionBudget -}}
  {{- if and .enabled (eq $.Values.kind "Deployment") .minAvailable (ge (int .minAvailable) (int $.Values.replicas)) -}}
    {{- fail "podDisruptionBudget.minAvailable would block every drain of a node: set it below replicas" -}}
  {{- end -}}
{{- end -}}

{{- range $label := list "app.kubernetes.io/name" "app.kubernetes.io/instance" -}}
  {{- if or (hasKey $.Values.podLabels $label) (hasKey $.Values.serviceMonitor.labels $label) -}}
    {{- fail (printf "the chart selects by the label %s: remove it from podLabels and serviceMonitor.labels" $label) -}}
  {{- end -}}
{{- end -}}
{{- with regexFind "(?m)^(server|admin|logging|metrics|kubernetes|store|lets_encrypt)[ \t]*\\{" .Values.extraConfig -}}
  {{- fail (printf "extraConfig cannot hold the block %s, which the chart writes: use its values, or extraServerConfig" (regexFind "[a-z_]+" .)) -}}
{{- end -}}
{{- end -}}
