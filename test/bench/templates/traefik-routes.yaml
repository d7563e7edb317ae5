# Traefik sets the forwarding fields by itself.
http:
  routers:
    proxy:
      rule: PathPrefix(`/`)
      service: backend
      {{- if .TLS}}
      tls: {}
      {{- end}}
  services:
    backend:
      loadBalancer:
        servers:
          - url: "{{if .GRPC}}h2c{{else}}http{{end}}://{{.Backend}}"
{{- if .TLS}}
tls:
  stores:
    default:
      defaultCertificate:
        certFile: "{{.Certificate}}"
        keyFile: "{{.Key}}"
{{- end}}
