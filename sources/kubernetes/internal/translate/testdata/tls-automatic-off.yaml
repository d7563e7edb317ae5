apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: unlisted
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
  name: no-secret
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [b.example.com]}]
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
  name: asked
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    proksi.ingress/tls: "True"
spec:
  ingressClassName: sluice
  rules:
    - host: "c.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
