#: lets_encrypt {}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: web
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: "basic_auth {}"
    sluice.ingress/auth-secret: "login"
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com], secretName: pending}]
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
  name: solver
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /.well-known/acme-challenge/token, pathType: Prefix, backend: {service: {name: cm-acme-http-solver-x, port: {number: 80}}}}
    - host: "c.example.com"
      http:
        paths:
          - {path: /.well-known/acme-challenge/token, pathType: Prefix, backend: {service: {name: cm-acme-http-solver-x, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: edited-in-place
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: "basic_auth {}"
    sluice.ingress/auth-secret: "login"
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /.well-known/acme-challenge/token, pathType: Prefix, backend: {service: {name: cm-acme-http-solver-x, port: {number: 80}}}}
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /.well-known/acme-challenge/own, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: login, labels: {sluice.ingress/auth: "true"}}
type: Opaque
stringData: {user: ops, pass: sesame}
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
metadata: {namespace: shop, name: cm-acme-http-solver-x}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: cm-acme-http-solver-x-1, labels: {kubernetes.io/service-name: cm-acme-http-solver-x}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
