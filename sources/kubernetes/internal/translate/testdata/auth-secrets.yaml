apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: basic
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: "basic_auth {}"
    sluice.ingress/auth-secret: "login"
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
  name: oauth
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: |
      oauth2 {
        issuer = "https://id.example.com"
        client_id = "shop"
        allow_anyone = true
      }
    sluice.ingress/auth-secret: "client"
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /app, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /admin, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: same-login
  creationTimestamp: "2026-01-02T00:00:00Z"
  annotations:
    sluice.ingress/blocks: |
      oauth2 {
        issuer = "https://id.example.com"
        client_id = "shop"
        allow_anyone = true
      }
    sluice.ingress/auth-secret: "client"
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /more, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: other-login
  creationTimestamp: "2026-01-03T00:00:00Z"
  annotations:
    sluice.ingress/blocks: |
      oauth2 {
        issuer = "https://id.example.com"
        client_id = "blog"
        allow_anyone = true
      }
    sluice.ingress/auth-secret: "client"
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /other, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: login, labels: {sluice.ingress/auth: "true"}}
type: Opaque
stringData: {user: ops, pass: "open sesame\n"}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: client, labels: {proksi.ingress/auth: "true"}}
type: Opaque
stringData: {client_secret: s3cret}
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
