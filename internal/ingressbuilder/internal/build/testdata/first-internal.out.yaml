deployedServices:
- driverServiceName: app
  fqdnSuffixOverridden: false
  hosts: []
  humanReadableFqdn: app-lab.example.com
  humanReadableUrl: https://app-lab.example.com
  ingressClass: null
  ingressClassOverridden: false
  ingressName: null
  kind: http
  name: app
  port: 8000
  primaryFqdn: shop-0123456789ab.example.com
  scope: internal
  tls: false
- driverServiceName: admin
  fqdnSuffixOverridden: false
  hosts:
  - admin-lab.example.com
  humanReadableFqdn: admin-lab.example.com
  humanReadableUrl: https://admin-lab.example.com
  ingressClass: sluice
  ingressClassOverridden: false
  ingressName: shop-lab-admin
  kind: http
  name: admin
  port: 4200
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
id: 0123456789ab
namespace: lab
primaryFqdn: shop-0123456789ab.example.com
serviceIngressOverrides: []
state: ""
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: admin-lab.example.com
    kubernetes.io/ingress.class: sluice
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: admin
  name: shop-lab-admin
  namespace: lab
spec:
  ingressClassName: sluice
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
