# A saved change applies at once. A mistake is logged, and changes nothing.
#
#   sudo systemctl reload sluice    # fails on a mistake
#   journalctl -u sluice

# Put your hosts into files of their own, such as conf.d/app.hcl:
#
#   host "app.example.com" {
#     location "/" {
#       upstream "127.0.0.1:3000" {}
#     }
#   }
include = ["conf.d/*.hcl"]

# Gives every host with a public name a certificate, and HTTPS.
# lets_encrypt {
#   email = "you@example.com"
# }

# The unit's own folder. It is named here so that `sluice store` finds it too.
store {
  state_dir = "/var/lib/sluice"
}

# The console, the API and the metrics.
admin {
  listen = "127.0.0.1:7555"
  token  = file("admin-token")
}

# Answers on port 80 for every name that no other host has.
host "*" {
  respond {
    status = 404
    body   = "Sluice is running, and has no host of this name.\n"
  }
}
