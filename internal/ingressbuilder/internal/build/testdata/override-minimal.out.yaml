deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts:
  - web-lab.example.com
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
  fqdnSuffixOverridden: true
  hosts:
  - admin-lab.corp.test
  humanReadableFqdn: admin-lab.corp.test
  humanReadableUrl: https://admin-lab.corp.test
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
namespace: lab
primaryFqdn: shop-0123456789ab.example.com
serviceIngressOverrides:
- fqdnSuffix: corp.test
  ingressClass: null
  name: admin
  tls: null
- fqdnSuffix: null
  ingressClass: null
  name: web
  tls: false
state: ""
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    kubernetes.io/ingress.class: traefik
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: admin
  name: shop-lab-admin
  namespace: lab
spec:
  ingressClassName: traefik
  rules:
  - host: admin-lab.corp.test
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
    kubernetes.io/ingress.class: traefik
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
