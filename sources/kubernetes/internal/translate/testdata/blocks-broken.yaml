apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: open
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: misspelt
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: |
      request_id {}
      ip_fliter { allow = ["10.0.0.0/8"] }
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /one, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: function
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: 'respond { body = env("HOME") }'
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /two, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: upstream
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: 'upstream "10.0.0.9:80" {}'
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /three, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: value
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/protocol: "htps"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /four, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: both-spellings
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/tls: "true"
    proksi.ingress/tls: "false"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /five, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
