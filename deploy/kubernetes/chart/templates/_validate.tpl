{{/* Refuses values that contradict each other. The schema judges each by itself. */}}
{{- define "sluice.validate" -}}
{{- $type := include "sluice.serviceType" . -}}
{{- include "sluice.validateService" (list "service" .Values.service $type "nodePorts") -}}
{{- with .Values.service -}}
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
{{- if .Values.hub.enabled -}}
  {{- include "sluice.validateHub" . -}}
  {{- $taken = concat $taken (list 45671 (include "sluice.hubHostPort" . | int)) -}}
  {{- $names = append $names "hub" -}}
{{- end -}}
{{- range include "sluice.tcpPorts" . | fromJsonArray -}}
  {{- if has (int .port) $taken -}}
    {{- fail (printf "tcp %q: port %d is in use: choose another" .name (int .port)) -}}
  {{- else if has .name $names -}}
    {{- fail (printf "tcp %q: another port has that name: choose another" .name) -}}
  {{- else if and .nodePort (eq $type "ClusterIP") -}}
    {{- fail (printf "tcp %q: nodePort needs service.type LoadBalancer or NodePort" .name) -}}
  {{- else if not (or .upstreams .config .inConfigMap) -}}
    {{- fail (printf "tcp %q: name its upstreams" .name) -}}
  {{- else if and (contains `"service://` (toJson .upstreams)) (not $.Values.hub.enabled) (not (regexMatch "(?m)^(hub|node)[ \t]*\\{" $.Values.extraConfig)) -}}
    {{- fail (printf "tcp %q: a service:// upstream needs hub.enabled" .name) -}}
  {{- end -}}
  {{- $taken = append $taken (int .port) -}}
  {{- $names = append $names .name -}}
{{- end -}}

{{- $nodePorts := values .Values.service.nodePorts -}}
{{- range include "sluice.tcpPorts" . | fromJsonArray -}}
  {{- $nodePorts = append $nodePorts .nodePort | compact -}}
{{- end -}}
{{- if .Values.hub.enabled -}}
  {{- $nodePorts = append $nodePorts .Values.hub.service.nodePort | compact -}}
{{- end -}}
{{- if ne (len $nodePorts) (toJson $nodePorts | fromJsonArray | uniq | len) -}}
  {{- fail "two ports have the same node port: change one in service.nodePorts, hub.service, tcp or nginx.tcpPorts" -}}
{{- end -}}

{{- with .Values.nginx -}}
  {{- range $key, $value := . -}}
    {{- if and $value (not $.Values.compatibility) -}}
      {{- fail (printf "nginx.%s has no effect without compatibility: set that to ingress-nginx" $key) -}}
    {{- end -}}
  {{- end -}}
  {{- if and .tcpPorts (not .tcpServices) -}}
    {{- fail "nginx.tcpPorts needs nginx.tcpServices, the ConfigMap that says where they lead" -}}
  {{- else if and .defaultBackend $.Values.namespaces (not (has (dir .defaultBackend) $.Values.namespaces)) -}}
    {{- fail (printf "nginx.defaultBackend is not watched: add %s to namespaces" (dir .defaultBackend)) -}}
  {{- end -}}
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

{{- if .Values.rollouts.enabled -}}
  {{- if not .Values.rollouts.namespaces -}}
    {{- fail "rollouts.enabled needs rollouts.namespaces: name those where Sluice may run pods" -}}
  {{- else if regexMatch "(?m)^account[ \t]+\"?default\"?[ \t]*\\{" .Values.extraConfig -}}
    {{- fail "extraConfig cannot hold the account default with rollouts.enabled: rename it" -}}
  {{- end -}}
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

{{/* Takes the name of a Service's values, the values, its type, and the key of its node ports. */}}
{{- define "sluice.validateService" -}}
{{- $name := index . 0 -}}
{{- $service := index . 1 -}}
{{- $type := index . 2 -}}
{{- $nodePorts := index . 3 -}}
{{- range $key := list "loadBalancerClass" "loadBalancerSourceRanges" -}}
  {{- if and (get $service $key) (ne $type "LoadBalancer") -}}
    {{- fail (printf "%s.%s needs %s.type LoadBalancer, not %s" $name $key $name $type) -}}
  {{- end -}}
{{- end -}}
{{- if and (eq $type "ClusterIP") (or (get $service $nodePorts) $service.externalTrafficPolicy) -}}
  {{- fail (printf "%s.%s and %s.externalTrafficPolicy need %s.type LoadBalancer or NodePort" $name $nodePorts $name $name) -}}
{{- end -}}
{{- range $service.loadBalancerSourceRanges -}}
  {{- if not (contains "/" .) -}}
    {{- fail (printf "%s.loadBalancerSourceRanges takes networks: write %s/%s" $name . (ternary "128" "32" (contains ":" .))) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "sluice.validateHub" -}}
{{- $hub := .Values.hub -}}
{{- include "sluice.validateService" (list "hub.service" $hub.service (include "sluice.hubServiceType" .) "nodePort") -}}
{{- if has (include "sluice.hubHostPort" . | int) (list (int .Values.hostPorts.http) (int .Values.hostPorts.https)) -}}
  {{- fail "hostPorts.hub must differ from hostPorts.http and hostPorts.https" -}}
{{- end -}}

{{- $first := splitList "-" $hub.bridgePorts | first | int -}}
{{- $last := splitList "-" $hub.bridgePorts | last | int -}}
{{- if or (lt $first 1024) (gt $first $last) (gt $last 65535) -}}
  {{- fail "hub.bridgePorts must be a rising range within 1024-65535" -}}
{{- end -}}
{{- range $key, $least := dict "loadBalancerTimeout" 1 "certificateLifetime" 2 -}}
  {{- if lt (get $hub $key | include "sluice.milliseconds" | int) (mul $least 1000) -}}
    {{- fail (printf "hub.%s must be at least %ds" $key $least) -}}
  {{- end -}}
{{- end -}}

{{- /* The join token leaves the cluster, so it must open nothing else. */ -}}
{{- if has (include "sluice.joinSecret" .) (list (include "sluice.adminSecret" .) (include "sluice.readSecret" .)) -}}
  {{- fail "hub.existingSecret would give every node a token of the admin API: name another Secret" -}}
{{- else if and (eq .Values.admin.tokensFrom "cluster") (not $hub.existingSecret) -}}
  {{- fail "with admin.tokensFrom cluster, the join token would let every node sign in to the cluster: set hub.existingSecret" -}}
{{- end -}}

{{- /* Helm sees the URL only where it reaches the cluster. A single pod may have a file on a volume of its own. */ -}}
{{- with .Values.store.existingSecret -}}
  {{- $url := lookup "v1" "Secret" $.Release.Namespace . | dig "data" "url" "" | b64dec -}}
  {{- $onVolume := and (eq $.Values.kind "Deployment") (le (int $.Values.replicas) 1) $.Values.extraVolumeMounts -}}
  {{- if or (hasPrefix "memory:" $url) (and (hasPrefix "file:" $url) (not $onVolume)) -}}
    {{- fail (printf "hub.enabled needs a store that the pods share and that outlasts them: put a Redis or PostgreSQL URL into the Secret %s, or remove store.existingSecret" .) -}}
  {{- end -}}
{{- end -}}

{{- with regexFind "(?m)^(hub|node)[ \t]*\\{" .Values.extraConfig -}}
  {{- fail (printf "extraConfig cannot hold the block %s with hub.enabled: remove one of them" (regexFind "[a-z]+" .)) -}}
{{- end -}}
{{- end -}}
