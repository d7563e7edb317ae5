global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  proxy:
    address: "{{.Listen}}"
serversTransport:
  maxIdleConnsPerHost: {{.IdleConnections}}
providers:
  file:
    filename: traefik-routes.yaml
    watch: false
{{block "settings" .}}{{end}}
