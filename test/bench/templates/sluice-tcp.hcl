admin { listen = "{{.Admin}}" }

tcp "bench" {
  listen = "{{.Listen}}"
  upstream "{{.Backend}}" {}
}
