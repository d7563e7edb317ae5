# TLS that is passed through keeps its source ranges, and no rule that needs a look inside.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: raw
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/whitelist-source-range: "10.0.0.0/8"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
spec:
  ingressClassName: nginx
  rules:
    - host: "raw.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: later
  creationTimestamp: "2026-01-01T00:00:02Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "raw.example.com"
      http:
        paths:
          - {path: "/later", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: guarded
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/auth-url: "http://auth/"
spec:
  ingressClassName: nginx
  rules:
    - host: "guarded.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: older
  creationTimestamp: "2026-01-01T00:00:04Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "older.example.com"
      http:
        paths:
          - {path: "/app", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: thief
  creationTimestamp: "2026-01-01T00:00:05Z"
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
spec:
  ingressClassName: nginx
  rules:
    - host: "older.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
