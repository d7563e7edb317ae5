#: kubernetes { external_names = true }
# What can be told without dialling is reported at once.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: auth
  annotations: {sluice.ingress/blocks: 'forward_auth { url = "http://127.0.0.1:7555/healthz" }'}
spec:
  ingressClassName: sluice
  rules: [{host: auth.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: local, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: checks
  annotations: {sluice.ingress/blocks: 'health_check { interval = "10ms"  timeout = "5ms" }'}
spec:
  ingressClassName: sluice
  rules: [{host: checks.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: local, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: local}
spec:
  ingressClassName: sluice
  rules: [{host: local.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: local, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: local}
spec: {type: ExternalName, externalName: localhost}
