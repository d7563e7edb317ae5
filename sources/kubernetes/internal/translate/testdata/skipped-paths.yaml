# What may restrict access closes the paths, so that "/" does not serve them openly.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: public}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: admin
  annotations:
    sluice.ingress/blocks: basic_auth {}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /admin, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: reports
  annotations:
    proksi.ingress/auth-secret: users
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - host: reports.example.com
      http:
        paths:
          - {path: /daily, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
