# The appProtocol of the Service decides, else that of the slice.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /web-plain, pathType: Prefix, backend: {service: {name: web, port: {name: plain}}}}
          - {path: /web-socket, pathType: Prefix, backend: {service: {name: web, port: {name: socket}}}}
          - {path: /web-cleartext, pathType: Prefix, backend: {service: {name: web, port: {name: cleartext}}}}
          - {path: /web-rpc, pathType: Prefix, backend: {service: {name: web, port: {name: rpc}}}}
          - {path: /web-secure, pathType: Prefix, backend: {service: {name: web, port: {name: secure}}}}
          - {path: /web-manual, pathType: Prefix, backend: {service: {name: web, port: {name: manual}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec:
  ports:
    - {name: plain, port: 81, appProtocol: http}
    - {name: socket, port: 82, appProtocol: kubernetes.io/ws}
    - {name: cleartext, port: 83, appProtocol: kubernetes.io/h2c}
    - {name: rpc, port: 84, appProtocol: grpc}
    - {name: secure, port: 85, appProtocol: https}
    - {name: manual, port: 86}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web-a, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [
  {name: plain, port: 8081},
  {name: socket, port: 8082},
  {name: cleartext, port: 8083},
  {name: rpc, port: 8084},
  {name: secure, port: 8085},
  {name: manual, port: 8086, appProtocol: kubernetes.io/h2c},
]
endpoints:
  - {addresses: [10.0.0.1]}
