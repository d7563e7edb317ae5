{{define "settings"}}metrics { enabled = false }{{end}}
