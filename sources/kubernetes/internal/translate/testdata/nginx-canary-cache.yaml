# A cache closes a path whose canary goes by header or cookie, and not one whose canary goes by weight.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: main
  annotations:
    sluice.ingress/blocks: "cache {}"
spec:
  ingressClassName: nginx
  rules:
    - host: "main.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/a", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: weight
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-weight: "25"
spec:
  ingressClassName: nginx
  rules:
    - host: "main.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: cookie
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-by-cookie: "beta"
spec:
  ingressClassName: nginx
  rules:
    - host: "main.example.com"
      http:
        paths:
          - {path: "/a", pathType: Prefix, backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: next}
spec: {ports: [{port: 80}]}
