deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts:
  - web-lab.example.com
  - shop-0123456789ab.example.com
  humanReadableFqdn: web-lab.example.com
  humanReadableUrl: https://web-lab.example.com
  ingressClass: sluice-lab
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
  ingressClass: private
  ingressClassOverridden: true
  ingressName: shop-lab-admin
  kind: http
  name: admin
  port: 4200
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
- driverServiceName: docs
  fqdnSuffixOverridden: false
  hosts:
  - docs-lab.example.com
  humanReadableFqdn: docs-lab.example.com
  humanReadableUrl: https://docs-lab.example.com
  ingressClass: sluice-lab
  ingressClassOverridden: false
  ingressName: shop-lab-docs
  kind: http
  name: docs
  port: 80
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: true
id: 0123456789ab
namespace: lab
primaryFqdn: shop-0123456789ab.example.com
serviceIngressOverrides:
- fqdnSuffix: null
  ingressClass: private
  name: admin
  tls: null
- fqdnSuffix: null
  ingressClass: null
  name: docs
  tls: true
state: ""
warnings:
- 'ingress_class nginx has no effect under the environment''s dedicated_ingress: remove
  it, or override the class of single services'
- 'the override takes the service admin out from under ip_whitelist: restrict it in
  the controller of the class private'
- 'the override takes the service docs out from under ip_whitelist: restrict it in
  the controller of the class sluice-lab'
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    kubernetes.io/ingress.class: private
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: admin
  name: shop-lab-admin
  namespace: lab
spec:
  ingressClassName: private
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
    kubernetes.io/ingress.class: sluice-lab
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: docs
  name: shop-lab-docs
  namespace: lab
spec:
  ingressClassName: sluice-lab
  rules:
  - host: docs-lab.example.com
    http:
      paths:
      - backend:
          service:
            name: docs
            port:
              number: 80
        path: /
        pathType: Prefix
  tls:
  - hosts:
    - docs-lab.example.com
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: web-lab.example.com,shop-0123456789ab.example.com
    kubernetes.io/ingress.class: sluice-lab
    sluice.ingress/blocks: ip_filter { allow = ["192.0.2.1","2001:db8::/32"] }
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: web
  name: shop-lab-web
  namespace: lab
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
