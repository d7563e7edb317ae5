#: kubernetes { external_names = true }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: pods
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/upstream: "pods"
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
  name: service
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/upstream: "service"
spec:
  ingressClassName: sluice
  rules:
    - host: "b.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /headless, pathType: Prefix, backend: {service: {name: headless, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: https
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/protocol: "HTTPS"
spec:
  ingressClassName: sluice
  rules:
    - host: "c.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /outside, pathType: Prefix, backend: {service: {name: outside, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: verified
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/protocol: "grpcs"
    sluice.ingress/ca-secret: "ca"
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
  name: no-ca
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/protocol: "https"
    sluice.ingress/ca-secret: "missing"
spec:
  ingressClassName: sluice
  rules:
    - host: "d.example.com"
      http:
        paths:
          - {path: /one, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: no-tls
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    sluice.ingress/ca-secret: "ca"
spec:
  ingressClassName: sluice
  rules:
    - host: "d.example.com"
      http:
        paths:
          - {path: /two, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: ca, annotations: {test/names: "ca.test"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {clusterIP: 10.96.0.7, ports: [{port: 80}]}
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
metadata: {namespace: shop, name: headless}
spec: {clusterIP: None, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: headless-1, labels: {kubernetes.io/service-name: headless}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: outside}
spec: {type: ExternalName, externalName: api.example.org, ports: [{port: 80}]}
