deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts:
  - web-lab.c.test
  - shop-0123456789ab.c.test
  humanReadableFqdn: web-lab.c.test
  humanReadableUrl: http://web-lab.c.test:8080
  ingressClass: traefik
  ingressClassOverridden: false
  ingressName: shop-lab-web
  kind: http
  name: web
  port: 8080
  primaryFqdn: shop-0123456789ab.c.test
  scope: external
  tls: false
id: 0123456789ab
namespace: lab
primaryFqdn: shop-0123456789ab.c.test
serviceIngressOverrides: []
state: ""
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "false"
    external-dns.alpha.kubernetes.io/hostname: web-lab.c.test,shop-0123456789ab.c.test
    kubernetes.io/ingress.class: traefik
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: web
  name: shop-lab-web
  namespace: lab
spec:
  ingressClassName: traefik
  rules:
  - host: web-lab.c.test
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
  - host: shop-0123456789ab.c.test
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
