# They hold for a whole host, but not for its solver.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: mtls
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "shop/ca"
    nginx.ingress.kubernetes.io/auth-tls-verify-client: "on"
    nginx.ingress.kubernetes.io/auth-tls-verify-depth: "2"
    nginx.ingress.kubernetes.io/auth-tls-match-cn: "CN=(ann|bob)"
    nginx.ingress.kubernetes.io/auth-tls-error-page: "https://help.example.com/"
    nginx.ingress.kubernetes.io/auth-tls-pass-certificate-to-upstream: "true"
spec:
  ingressClassName: nginx
  rules:
    - host: "mtls.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: neighbour
  creationTimestamp: "2026-01-01T00:00:02Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "mtls.example.com"
      http:
        paths:
          - {path: "/open", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: rival
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "ca"
    nginx.ingress.kubernetes.io/auth-tls-verify-client: "optional"
spec:
  ingressClassName: nginx
  rules:
    - host: "mtls.example.com"
      http:
        paths:
          - {path: "/rival", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: solver
  creationTimestamp: "2026-01-01T00:00:04Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "mtls.example.com"
      http:
        paths:
          - {path: "/.well-known/acme-challenge/token", pathType: ImplementationSpecific, backend: {service: {name: cm-acme-http-solver-x, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: lax
  creationTimestamp: "2026-01-01T00:00:05Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "ca"
    nginx.ingress.kubernetes.io/auth-tls-verify-client: "optional_no_ca"
spec:
  ingressClassName: nginx
  rules:
    - host: "lax.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: missing
  creationTimestamp: "2026-01-01T00:00:06Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "none"
spec:
  ingressClassName: nginx
  rules:
    - host: "missing.example.com"
      http:
        paths:
          - {path: "/a", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: beside
  creationTimestamp: "2026-01-01T00:00:07Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "missing.example.com"
      http:
        paths:
          - {path: "/b", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: ca, annotations: {test/names: "ca.example.com"}}
type: Opaque
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: cm-acme-http-solver-x}
spec: {clusterIP: 10.96.0.9, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: cm-acme-http-solver-x, labels: {kubernetes.io/service-name: cm-acme-http-solver-x}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.9]}]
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
