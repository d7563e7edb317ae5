# A pod counts once, by its address in the primary family of the Service.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /moving, pathType: Prefix, backend: {service: {name: moving, port: {number: 80}}}}
          - {path: /four, pathType: Prefix, backend: {service: {name: four, port: {number: 80}}}}
          - {path: /six, pathType: Prefix, backend: {service: {name: six, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: moving}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: moving-a, labels: {kubernetes.io/service-name: moving}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.0.1]}
  - {addresses: [10.0.0.2], conditions: {ready: false, serving: false, terminating: false}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: moving-b, labels: {kubernetes.io/service-name: moving}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.0.1]}
  - {addresses: [10.0.0.2], conditions: {ready: true, serving: true, terminating: false}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: four}
spec: {ipFamilies: [IPv4, IPv6], ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: four-v4, labels: {kubernetes.io/service-name: four}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.1.1], targetRef: {kind: Pod, namespace: shop, name: a, resourceVersion: "1"}}
  - {addresses: [10.0.1.9]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: four-v6, labels: {kubernetes.io/service-name: four}}
addressType: IPv6
ports: [{port: 8080}]
endpoints:
  - {addresses: ['fd00::1'], targetRef: {kind: Pod, namespace: shop, name: a, resourceVersion: "2"}}
  - {addresses: ['fd00::2'], targetRef: {kind: Pod, namespace: shop, name: b}}
  - {addresses: ['fd00::9']}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: six}
spec: {ipFamilies: [IPv6, IPv4], ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: six-v4, labels: {kubernetes.io/service-name: six}}
addressType: IPv4
ports: [{port: 8080}]
endpoints:
  - {addresses: [10.0.2.1], targetRef: {kind: Pod, namespace: shop, name: c}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: six-v6, labels: {kubernetes.io/service-name: six}}
addressType: IPv6
ports: [{port: 8080}]
endpoints:
  - {addresses: ['fd00::3'], targetRef: {kind: Pod, namespace: shop, name: c}}
