# Rules merge by host, across namespaces and spellings.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: '*.example.com'
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - http:
        paths:
          - {path: /status, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: Shop.Example.com
      http:
        paths:
          - {path: /cart, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: cert, name: solver, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /.well-known/acme-challenge/token, pathType: ImplementationSpecific, backend: {service: {name: solver, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: cert, name: solver}
spec: {ports: [{port: 80}]}
