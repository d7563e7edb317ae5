# Only the operator can have chosen who holds host "*", so a reserved host falls back to it.
#: kubernetes {
#:   reserve_hosts       = true
#:   wildcard_namespaces = ["other"]
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: web
spec:
  ingressClassName: sluice
  rules: [{host: a.example.com, http: {paths: [{path: /app, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: other
  name: errors
spec:
  ingressClassName: sluice
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: other, name: web}
spec: {ports: [{port: 80}]}
