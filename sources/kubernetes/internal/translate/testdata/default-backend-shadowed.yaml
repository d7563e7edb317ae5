# A rule without a host that matches everything leaves nothing to a default.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: sole, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: sole, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: hostless, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
