{{define "settings"}}
logging {
  format     = "json"
  access_log = true
}
{{end}}
