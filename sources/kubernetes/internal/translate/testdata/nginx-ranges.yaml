# Source ranges, and how they combine with credentials.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: both
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: "10.0.0.0/8, 192.0.2.7"
    nginx.ingress.kubernetes.io/denylist-source-range: "10.1.0.0/16"
spec:
  ingressClassName: nginx
  rules:
    - host: "both.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: allow
  creationTimestamp: "2026-01-01T00:00:02Z"
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: "2001:db8::/32"
spec:
  ingressClassName: nginx
  rules:
    - host: "allow.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: any
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/satisfy: "any"
    nginx.ingress.kubernetes.io/whitelist-source-range: "10.0.0.0/8"
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "users"
spec:
  ingressClassName: nginx
  rules:
    - host: "any.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: typo
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: "10.0.0.0/88"
spec:
  ingressClassName: nginx
  rules:
    - host: "typo.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: users}
stringData:
  auth: "ann:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="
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
