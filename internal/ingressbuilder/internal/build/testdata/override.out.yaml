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
  fqdnSuffixOverridden: true
  hosts:
  - staff-lab.corp.test
  humanReadableFqdn: staff-lab.corp.test
  humanReadableUrl: https://staff-lab.corp.test
  ingressClass: private
  ingressClassOverridden: true
  ingressName: shop-lab-admin
  kind: http
  name: staff
  port: 4200
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: true
id: 0123456789ab
namespace: lab
primaryFqdn: shop-0123456789ab.example.com
serviceIngressOverrides:
- fqdnSuffix: corp.test
  ingressClass: private
  name: admin
  tls: true
state: ""
values:
  ADMIN_URL: https://staff-lab.corp.test/api
  HOSTS: staff-lab.corp.test;web-lab.example.com;
  WHERE: shop-0123456789ab.example.com in lab
warnings:
- 'the override takes the service admin out from under ip_whitelist: restrict it in
  the controller of the class private'
- 'there is no IngressClass private, so its Ingresses may not be served: install its
  controller, or correct the class'
---
apiVersion: v1
data:
  ADMIN_URL: https://staff-lab.corp.test/api
  HOSTS: staff-lab.corp.test;web-lab.example.com;
  WHERE: shop-0123456789ab.example.com in lab
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: shop-lab
    sluice.ingress/deployment-id: 0123456789ab
  name: shop-lab-values
  namespace: lab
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
  namespace: lab
spec:
  ipAllowList:
    sourceRange:
    - 192.0.2.0/24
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
  - host: staff-lab.corp.test
    http:
      paths:
      - backend:
          service:
            name: staff
            port:
              number: 4200
        path: /
        pathType: Prefix
  tls:
  - hosts:
    - staff-lab.corp.test
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: web-lab.example.com,shop-0123456789ab.example.com
    kubernetes.io/ingress.class: traefik
    traefik.ingress.kubernetes.io/router.entrypoints: web,websecure
    traefik.ingress.kubernetes.io/router.middlewares: lab-allow-list-0123456789ab@kubernetescrd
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
