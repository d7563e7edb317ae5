# A defaultBackend serves its own hosts, and the oldest also serves "*".
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: first, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: first, port: {number: 80}}}
  rules:
    - host: a.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: bare.example.com
    - host: full.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: second, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: second, port: {number: 80}}}
  rules:
    - host: a.example.com
      http:
        paths:
          - {path: /more, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: b.example.com
      http:
        paths:
          - {path: /, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
# A rule for "/" comes before an older default.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: third, creationTimestamp: "2026-01-03T00:00:00Z"}
spec:
  ingressClassName: sluice
  rules:
    - host: full.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: c.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: first}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: second}
spec: {ports: [{port: 80}]}
