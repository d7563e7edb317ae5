apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: wildcard-entry
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: ["*.example.com"], secretName: wide}, {hosts: [b.example.com], secretName: b}, {hosts: [b.example.com], secretName: wide}]
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "b.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: no-hosts
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{secretName: wide}]
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - host: "c.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: certificate-only
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [d.example.com, nowhere.example.com], secretName: wide}]
  defaultBackend: {service: {name: web, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: rules-only
  creationTimestamp: "2026-01-03T00:00:00Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "d.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: wildcard-rule
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [www.example.net], secretName: wide}]
  rules:
    - host: "*.example.net"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: wildcard-admin
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/blocks: 'ip_filter { allow = ["10.0.0.0/8"] }'
spec:
  ingressClassName: sluice
  rules:
    - host: "*.example.net"
      http:
        paths:
          - {path: /admin, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: wide, annotations: {test/names: "*.example.com www.example.net"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: b, annotations: {test/names: "b.example.com"}}
type: kubernetes.io/tls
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
