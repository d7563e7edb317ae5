apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: younger
  creationTimestamp: "2026-01-03T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com], secretName: two}]
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /young, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: older
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com], secretName: one}]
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
  name: silent
  creationTimestamp: "2026-01-01T00:00:00Z"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /silent, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: agrees
  creationTimestamp: "2026-01-04T00:00:00Z"
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com], secretName: one}]
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /same, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: plain
  creationTimestamp: "2026-01-05T00:00:00Z"
  annotations:
    sluice.ingress/tls: "false"
spec:
  ingressClassName: sluice
  rules:
    - host: "a.example.com"
      http:
        paths:
          - {path: /plain, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: one, annotations: {test/names: "a.example.com"}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: two, annotations: {test/names: "a.example.com"}}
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
