deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts:
  - web-lab.example.com
  - shop-0123456789ab.example.com
  humanReadableFqdn: web-lab.example.com
  humanReadableUrl: https://web-lab.example.com
  ingressClass: traefik
  ingressClassOverridden: false
  ingressName: shop-lab-web
  kind: http
  name: web
  port: 8080
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
- driverServiceName: admin
  fqdnSuffixOverridden: false
  hosts:
  - admin-lab.example.com
  humanReadableFqdn: admin-lab.example.com
  humanReadableUrl: https://admin-lab.example.com
  ingressClass: traefik
  ingressClassOverridden: false
  ingressName: shop-lab-admin
  kind: http
  name: admin
  port: 4200
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
id: 0123456789ab
namespace: a--b
primaryFqdn: shop-0123456789ab.example.com
serviceIngressOverrides: []
state: ""
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata:
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
  name: allow-list-0123456789ab
  namespace: a--b
spec:
  ipAllowList:
    sourceRange:
    - 192.0.2.1
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: admin-lab.example.com
    kubernetes.io/ingress.class: traefik
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
    traefik.ingress.kubernetes.io/router.middlewares: a-b-allow-list-0123456789ab@kubernetescrd
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: admin
  name: shop-lab-admin
  namespace: a--b
spec:
  rules:
  - host: admin-lab.example.com
    http:
      paths:
      - backend:
          service:
            name: admin
            port:
              number: 4200
        path: /
        pathType: Prefix
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: web-lab.example.com,shop-0123456789ab.example.com
    kubernetes.io/ingress.class: traefik
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
    traefik.ingress.kubernetes.io/router.middlewares: a-b-allow-list-0123456789ab@kubernetescrd
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: web
  name: shop-lab-web
  namespace: a--b
spec:
  rules:
  - host: web-lab.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
  - host: shop-0123456789ab.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
