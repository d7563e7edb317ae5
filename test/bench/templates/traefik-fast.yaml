{{define "settings"}}
experimental:
  fastProxy: {}
{{end}}
