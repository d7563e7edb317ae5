kubernetes {
compatibility = "ingress-nginx"
ingress_class = "sluice"
}