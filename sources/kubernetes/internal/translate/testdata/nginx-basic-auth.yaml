# Secrets need no label, and stay within their namespace.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: file
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "shop/users"
    nginx.ingress.kubernetes.io/auth-realm: "Staff only"
spec:
  ingressClassName: nginx
  rules:
    - host: "file.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/.well-known/acme-challenge/token", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: map
  creationTimestamp: "2026-01-01T00:00:02Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "people"
    nginx.ingress.kubernetes.io/auth-secret-type: "auth-map"
spec:
  ingressClassName: nginx
  rules:
    - host: "map.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: missing
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "none"
spec:
  ingressClassName: nginx
  rules:
    - host: "missing.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: foreign
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "bank/users"
spec:
  ingressClassName: nginx
  rules:
    - host: "foreign.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: digest
  creationTimestamp: "2026-01-01T00:00:05Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "digest"
    nginx.ingress.kubernetes.io/auth-secret: "users"
spec:
  ingressClassName: nginx
  rules:
    - host: "digest.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: untyped
  creationTimestamp: "2026-01-01T00:00:06Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-secret: "users"
spec:
  ingressClassName: nginx
  rules:
    - host: "untyped.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: users}
stringData:
  auth: "ann:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n"
---
apiVersion: v1
kind: Secret
metadata: {namespace: bank, name: users}
stringData:
  auth: "bob:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: people}
stringData:
  ann: "{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="
  bob: "{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {clusterIP: 10.96.0.1, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
