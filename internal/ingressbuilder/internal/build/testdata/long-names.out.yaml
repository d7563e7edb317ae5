deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts:
  - web-an-environment-with-a-name-that-is-long-enough-to-c70d6da0.example.com
  - a-driver-with-a-name-that-is-long-enough-to-fill-one-d-d254c8d4.example.com
  humanReadableFqdn: web-an-environment-with-a-name-that-is-long-enough-to-c70d6da0.example.com
  humanReadableUrl: https://web-an-environment-with-a-name-that-is-long-enough-to-c70d6da0.example.com
  ingressClass: sluice
  ingressClassOverridden: false
  ingressName: a-deployment-with-a-name-that-is-long-enough-to-fill-o-97ce95c9
  kind: http
  name: web
  port: 8080
  primaryFqdn: a-driver-with-a-name-that-is-long-enough-to-fill-one-d-d254c8d4.example.com
  scope: external
  tls: false
id: 0123456789ab
namespace: lab
primaryFqdn: a-driver-with-a-name-that-is-long-enough-to-fill-one-d-d254c8d4.example.com
serviceIngressOverrides: []
state: ""
warnings:
- 'service_names has no effect on gone, which this version of the driver does not
  declare: remove it'
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    external-dns.alpha.kubernetes.io/cloudflare-proxied: "true"
    external-dns.alpha.kubernetes.io/hostname: web-an-environment-with-a-name-that-is-long-enough-to-c70d6da0.example.com,a-driver-with-a-name-that-is-long-enough-to-fill-one-d-d254c8d4.example.com
    kubernetes.io/ingress.class: sluice
  labels:
    app.kubernetes.io/managed-by: sluice
    sluice.ingress/builder: sluice
    sluice.ingress/deployment: a-deployment-with-a-name-that-is-long-enough-to-fill-one-label
    sluice.ingress/deployment-id: 0123456789ab
    sluice.ingress/service: web
  name: a-deployment-with-a-name-that-is-long-enough-to-fill-o-97ce95c9
  namespace: lab
spec:
  ingressClassName: sluice
  rules:
  - host: web-an-environment-with-a-name-that-is-long-enough-to-c70d6da0.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
  - host: a-driver-with-a-name-that-is-long-enough-to-fill-one-d-d254c8d4.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 8080
        path: /
        pathType: Prefix
