# With no annotation.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: plain
  creationTimestamp: "2026-01-01T00:00:01Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "plain.example.com"
      http:
        paths:
          - {path: "/api", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: secure
  creationTimestamp: "2026-01-01T00:00:02Z"
spec:
  ingressClassName: nginx
  tls: [{hosts: [secure.example.com], secretName: secure}]
  rules:
    - host: "secure.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: unlisted
  creationTimestamp: "2026-01-01T00:00:03Z"
spec:
  ingressClassName: nginx
  tls: [{secretName: other}, {hosts: [elsewhere.example.com], secretName: opaque}]
  rules:
    - host: "unlisted.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: pending
  creationTimestamp: "2026-01-01T00:00:04Z"
spec:
  ingressClassName: nginx
  tls: [{hosts: [pending.example.com], secretName: pending}]
  rules:
    - host: "pending.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: second
  creationTimestamp: "2026-01-01T00:00:05Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "secure.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: "/second", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: own-default
  creationTimestamp: "2026-01-01T00:00:06Z"
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - host: "own-default.example.com"
      http:
        paths:
          - {path: "/api", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: foreign
  creationTimestamp: "2026-01-01T00:00:07Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "foreign.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: secure, annotations: {test/names: "secure.example.com"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: other, annotations: {test/names: "other.example.com"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: opaque, annotations: {test/names: "*.example.com"}}
type: Opaque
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
