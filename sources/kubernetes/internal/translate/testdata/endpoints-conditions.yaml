# Ready pods serve. While there is none, terminating pods that still serve do.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /mixed, pathType: Prefix, backend: {service: {name: mixed, port: {number: 80}}}}
          - {path: /draining, pathType: Prefix, backend: {service: {name: draining, port: {number: 80}}}}
          - {path: /down, pathType: Prefix, backend: {service: {name: down, port: {number: 80}}}}
          - {path: /idle, pathType: Prefix, backend: {service: {name: idle, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: mixed}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: mixed-a, labels: {kubernetes.io/service-name: mixed}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.0.1], conditions: {ready: true, serving: true, terminating: false}}
  - {addresses: [10.0.0.2], conditions: {ready: false, serving: false, terminating: false}}
  - {addresses: [10.0.0.3]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: mixed-b, labels: {kubernetes.io/service-name: mixed}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.0.4], conditions: {ready: false, serving: true, terminating: true}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: draining}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: draining-a, labels: {kubernetes.io/service-name: draining}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.1.1], conditions: {ready: false, serving: true, terminating: true}}
  - {addresses: [10.0.1.2], conditions: {ready: false, serving: false, terminating: true}}
  - {addresses: [10.0.1.3], conditions: {ready: false, serving: false, terminating: false}}
  - {addresses: [10.0.1.4], conditions: {ready: false, terminating: true}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: down}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: down-a, labels: {kubernetes.io/service-name: down}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.2.1], conditions: {ready: false, serving: false, terminating: false}}
  - {addresses: [10.0.2.2], conditions: {ready: false}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: idle}
spec: {ports: [{port: 80}]}
---
# What the controller writes for a Service without pods.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: idle-a, labels: {kubernetes.io/service-name: idle}}
addressType: IPv4
ports: []
endpoints: []
