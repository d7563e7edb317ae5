# The older Ingress wins, then the namespace, then the name.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: z-old, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/users/:id', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: a-new, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /api/, pathType: Prefix, backend: {service: {name: lost, port: {number: 80}}}}
          - {path: '/users/:name', pathType: ImplementationSpecific, backend: {service: {name: lost, port: {number: 80}}}}
          - {path: /api, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /tie, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /twice, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /twice, pathType: ImplementationSpecific, backend: {service: {name: lost, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: b-new, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /tie, pathType: Prefix, backend: {service: {name: lost, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: team, name: a-new, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /tie, pathType: Prefix, backend: {service: {name: lost, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: lost}
spec: {ports: [{port: 80}]}
