#: kubernetes { reserve_hosts = true }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: first
  creationTimestamp: "2026-01-01T00:00:00Z"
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
  name: own
  creationTimestamp: "2026-01-03T00:00:00Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /own, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: other
  name: intruder
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: sluice
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /login, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    - host: "b.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: other
  name: certificate
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com], secretName: a}]
  rules:
    - host: "c.example.com"
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: other, name: a, annotations: {test/names: "a.example.com"}}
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
