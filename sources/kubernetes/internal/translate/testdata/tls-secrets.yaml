apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: web
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com, e.example.com], secretName: good}, {hosts: [b.example.com], secretName: elsewhere}, {hosts: [c.example.com], secretName: broken}, {hosts: [d.example.com], secretName: opaque}]
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "b.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "c.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "d.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "e.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "plain.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: good, annotations: {test/names: "a.example.com"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata: {namespace: other, name: elsewhere, annotations: {test/names: "b.example.com"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: broken}
type: kubernetes.io/tls
stringData: {tls.crt: "", tls.key: ""}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: opaque, annotations: {test/names: "d.example.com"}}
type: Opaque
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
