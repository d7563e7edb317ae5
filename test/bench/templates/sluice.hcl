admin { listen = "{{.Admin}}" }
{{block "settings" .}}{{end}}

host "{{.Listen.Addr}}" {
  listen = ["{{.Listen}}"]
  {{- if .TLS}}
  certificate {
    pem = "{{.Certificate}}"
    key = "{{.Key}}"
  }
  {{- end}}

  location "/" {
    {{block "location" .}}{{end}}
    upstream "{{if .GRPC}}h2c://{{end}}{{.Backend}}" {}
  }
}
{{range .Hosts}}
host "{{.}}" {
  listen = ["{{$.Listen}}"]
  location "/" {
    upstream "{{$.Backend}}" {}
  }
}
{{end}}
