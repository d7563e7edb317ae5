#: kubernetes { wildcard_namespaces = ["shop"] }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: allowed
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "*.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: other
  name: rules
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - host: "*.example.com"
      http:
        paths:
          - {path: /x, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - http:
        paths:
          - {path: /y, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "a.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: other
  name: default
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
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
metadata: {namespace: other, name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: other, name: web-1, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
