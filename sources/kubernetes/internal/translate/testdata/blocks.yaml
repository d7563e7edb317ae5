apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: web
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    proksi.ingress/blocks: |
      rate_limit { requests = 100  per = "1m" }
      body_limit { max = "10MiB" }
      request_id {}
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: balanced
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: 'balance = "round_robin"'
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: canary
  creationTimestamp: "2026-01-02T00:00:00Z"
  annotations:
    sluice.ingress/blocks: 'match { headers = { "X-Canary" = "yes" } }'
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: moved
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: 'redirect { to = "https://example.org/" }'
spec:
  ingressClassName: sluice
  rules:
    - host: "c.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: unused, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web-1, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: next}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: next-1, labels: {kubernetes.io/service-name: next}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
