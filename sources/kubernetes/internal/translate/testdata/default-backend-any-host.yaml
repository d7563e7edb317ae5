# On "*", an Ingress without rules comes before an older one with rules.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: with-rules, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - host: a.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: hostless, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - http:
        paths:
          - {path: /status, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: sole, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: sole, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: late, creationTimestamp: "2026-01-03T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: sole}
spec: {ports: [{port: 80}]}
