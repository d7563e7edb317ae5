{{define "location"}}
    request_id {}
    # By client address, and never reached.
    rate_limit {
      requests = 1000000
      per      = "1s"
    }
    headers {
      request {
        set    = { "X-Environment" = "production" }
        remove = ["X-Debug"]
      }
      response {
        set    = { "X-Frame-Options" = "DENY" }
        remove = ["X-Powered-By"]
      }
    }
{{end}}
