{{- /* A role and its binding. Without a namespace, they are the cluster's. */ -}}
{{- define "sluice.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $object := list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ quote $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "sluice.selector" $.root | nindent 4 }}
{{- if eq $object $kind }}
rules:
  {{- $.rules | trim | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $.name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $.root.Release.Namespace }}, name: {{ include "sluice.name" $.root | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "sluice.clusterRules" }}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
{{- if eq (include "sluice.published" .) "nodes" }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "sluice.routeRules" }}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
- {apiGroups: [""], resources: [services, secrets], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- if .Values.compatibility }}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
{{- end }}
{{- if .Values.status.enabled }}
- {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
{{- end }}
{{- if .Values.ingressBuilder.enabled }}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [services, configmaps], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [traefik.io], resources: [middlewares], verbs: [get, list, watch, create, patch, delete]}
{{- end }}
{{- end }}

{{- /* Takes the values of nginx and a namespace. The controller's ConfigMap can name others, of headers. */}}
{{- define "sluice.nginxRules" }}
{{- $nginx := index . 0 }}
{{- $namespace := index . 1 }}
{{- if eq (dir $nginx.configMap) $namespace }}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
{{- else if eq (dir $nginx.tcpServices) $namespace }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ base $nginx.tcpServices | quote }}], verbs: [get, list, watch]}
{{- end }}
{{- if eq (dir $nginx.defaultCertificate) $namespace }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ base $nginx.defaultCertificate | quote }}], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "sluice.rolloutRules" }}
- {apiGroups: [apps], resources: [replicasets], verbs: [get, list, create, patch, delete]}
- {apiGroups: [""], resources: [services], verbs: [get, list, create, patch, delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, create, patch, delete, update]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, patch, delete]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, patch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
{{- /* An empty list of names would mean every Secret. */}}
{{- with .Values.rollouts.dockerRegistries }}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- end }}

{{- define "sluice.ownRules" }}
{{- if not .Values.store.existingSecret }}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update, delete]}
{{- end }}
{{- if .Values.hub.enabled }}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, update, delete]}
{{- end }}
{{- if and .Values.namespaces (has (include "sluice.published" .) (list "service" "nodes")) }}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
{{- end }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.metadata" (list . "") | nindent 2 }}
{{- $global := include "sluice.globalName" . }}
{{- include "sluice.grant" (dict "root" . "name" $global "rules" (include "sluice.clusterRules" .)) }}
{{- range .Values.namespaces | default (list "") }}
{{- include "sluice.grant" (dict "root" $ "name" (print $global ":routes") "namespace" . "rules" (include "sluice.routeRules" $)) }}
{{- end }}
{{- with .Values.nginx }}
{{- range list (dir .configMap) (dir .tcpServices) (dir .defaultCertificate) | uniq }}
{{- if and $.Values.namespaces (ne . ".") (not (has . $.Values.namespaces)) }}
{{- include "sluice.grant" (dict "root" $ "name" (print $global ":nginx") "namespace" . "rules" (include "sluice.nginxRules" (list $.Values.nginx .))) }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.rollouts.enabled }}
{{- range .Values.rollouts.namespaces }}
{{- include "sluice.grant" (dict "root" $ "name" (print $global ":rollouts") "namespace" . "rules" (include "sluice.rolloutRules" $)) }}
{{- end }}
{{- end }}
{{- with include "sluice.ownRules" . }}
{{- include "sluice.grant" (dict "root" $ "name" (include "sluice.name" $) "namespace" $.Release.Namespace "rules" .) }}
{{- end }}
